package tests

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/testutil/webhooktest"
)

const (
	// loneTenantWorkers is how many facades of a tenant are worked on at a time, and crowdSize is more.
	loneTenantWorkers = 32
	crowdSize         = 40

	// hookedConfigMap is held by the webhook that the facade's spec.webhook names.
	hookedConfigMap = `
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ facade.kind | lower }}-{{ facade.metadata.name }}-{{ i | default(0) }}
  namespace: {{ facade.metadata.namespace | default("$NS") }}
  labels: {` + webhooktest.Label + `: {{ facade.spec.webhook | default("none") | tojson }} }`
)

// hangingWebhook starts the webhook named $NS, until the spec ends.
func (s *scenario) hangingWebhook(timeout time.Duration) *webhooktest.Webhook {
	GinkgoHelper()
	webhook, err := webhooktest.Start(ctx, kubernetes.NewForConfigOrDie(cluster.Config()), s.namespace, timeout)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() { Expect(webhook.Stop(ctx)).To(Succeed()) })
	return webhook
}

// tenantFacade creates a facade of the scenario's kind in another namespace, or in none.
func (s *scenario) tenantFacade(namespace, name, spec string) object {
	GinkgoHelper()
	return applyIn(namespace, s.expand(fmt.Sprintf("{apiVersion: %s, kind: $KIND, metadata: {name: %s}, spec: %s}", facadeAPI, name, spec)))
}

// gatherCrowd makes a crowd of facades, and sees them gone before the next spec counts requests.
func gatherCrowd(create func(i int) object) []object {
	GinkgoHelper()
	var facades []object
	DeferCleanup(func() {
		for _, facade := range facades {
			Expect(client.IgnoreNotFound(kube.Delete(ctx, facade.empty()))).To(Succeed())
		}
		for _, facade := range facades {
			Eventually(facade.exists).Should(BeFalse())
		}
	})
	for i := range crowdSize {
		facades = append(facades, create(i))
	}
	return facades
}

var _ = Describe("While a webhook holds one tenant's requests, another tenant's facade becomes Ready", sandboxOnly, func() {
	const longestTimeout = 30 * time.Second
	var s, other *scenario
	hooked := stages(stage("only", hookedConfigMap))
	held := func(i int) object { return s.facade(fmt.Sprint("held-", i), "webhook: $NS") }

	BeforeEach(func() {
		s, other = newScenario(), newScenario()
		other.compose(hooked)
	})

	// overtakes expects a new facade to be Ready before the webhook has let any request go.
	overtakes := func(webhook *webhooktest.Webhook, create func() object) {
		GinkgoHelper()
		defer webhook.Release()
		Eventually(webhook.Counts).Should(HaveField("Held", BeNumerically(">=", loneTenantWorkers)))
		create().waitUntilReady()
		Expect(webhook.Counts().TimedOut).To(BeZero())
	}
	ofOtherTenant := func() object { return other.facade("web", "{}") }

	It("in another namespace of the same Composition, and the metrics count those that wait", func() {
		controller.stop()
		address := freeAddress()
		measured := newController(cluster.Kubeconfig(), "--metrics-bind-address", address)
		measured.start()
		DeferCleanup(measured.stop)
		waiting := func() (sum int) {
			text, err := fetch(ctx, "http://"+address+"/metrics")
			Expect(err).NotTo(HaveOccurred())
			for _, series := range regexp.MustCompile(`workqueue_depth\{controller="facade",.*\} (-?\d+)`).FindAllStringSubmatch(text, -1) {
				depth, _ := strconv.Atoi(series[1]) // the pattern has matched digits
				sum += depth
			}
			return sum
		}

		s.compose(hooked)
		webhook := s.hangingWebhook(longestTimeout)
		facades := gatherCrowd(held)
		Eventually(webhook.Counts).Should(HaveField("Held", loneTenantWorkers))
		Eventually(waiting).Should(BeNumerically(">=", crowdSize-loneTenantWorkers))
		overtakes(webhook, func() object { return s.tenantFacade(other.namespace, "web", "{}") })
		for _, facade := range facades {
			facade.waitUntilReady()
		}
		Eventually(waiting).Should(BeZero())
	})

	It("beside one Composition in many namespaces", func() {
		s.compose(hooked)
		for i := range crowdSize {
			s.apply(fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-%d}}", i))
		}
		webhook := s.hangingWebhook(longestTimeout)
		gatherCrowd(func(i int) object { return s.tenantFacade(fmt.Sprint(s.namespace, "-", i), "held", "{webhook: $NS}") })
		overtakes(webhook, ofOtherTenant)
	})

	It("beside many Compositions in one namespace", func() {
		kinds := []*scenario{s, newScenario(), newScenario(), newScenario()}
		for _, kind := range kinds {
			kind.compose(hooked)
		}
		webhook := s.hangingWebhook(longestTimeout)
		gatherCrowd(func(i int) object {
			return kinds[i%len(kinds)].tenantFacade(s.namespace, fmt.Sprint("held-", i), "{webhook: "+s.namespace+"}")
		})
		overtakes(webhook, ofOtherTenant)
	})

	It("among cluster-scoped facades", func() {
		s.compose("\nschema: {kind: $KIND, scope: Cluster}" + hooked)
		webhook := s.hangingWebhook(longestTimeout)
		gatherCrowd(held)
		overtakes(webhook, func() object {
			facade := s.facade("web", "{}")
			DeferCleanup(func() { facade.deleteAndWait() })
			return facade
		})
	})

	It("beside deletions", func() {
		s.compose(hooked)
		facades := gatherCrowd(held)
		for _, facade := range facades {
			facade.waitUntilReady()
		}
		webhook := s.hangingWebhook(longestTimeout)
		for _, facade := range facades {
			facade.delete()
		}
		overtakes(webhook, ofOtherTenant)
	})
})

var _ = Describe("A stage of many objects stops at the first timeout, and its facade says so", sandboxOnly, func() {
	const objects, inFlight = 40, 8
	var s *scenario

	BeforeEach(func() {
		s = newScenario()
		s.compose(stages(stage("many", "{% for i in range(facade.spec.count) %}\n---"+hookedConfigMap+"\n{% endfor %}")))
	})
	spec := func(count int) string { return fmt.Sprintf("{webhook: $NS, count: %d}", count) }
	stops := func(webhook *webhooktest.Webhook, facade object, reason string) {
		GinkgoHelper()
		defer webhook.Release()
		Eventually(facade.ready).Should(say(reason, `failed calling webhook "hanging.example.com"`))
		Expect(webhook.Counts().Objects).To(BeNumerically("<=", inFlight))
	}

	It("when it applies", func() {
		webhook := s.hangingWebhook(time.Second)
		facade := s.facade("web", spec(objects))
		stops(webhook, facade, v1alpha1.ReasonApplyFailed)
		facade.waitUntilReady()
	})

	It("when it prunes", func() {
		facade := s.readyFacade("web", spec(objects))
		webhook := s.hangingWebhook(time.Second)
		s.facade("web", spec(0))
		stops(webhook, facade, v1alpha1.ReasonApplyFailed)
		facade.waitUntilReady()
	})

	It("when it is deleted", func() {
		facade := s.readyFacade("web", spec(objects))
		webhook := s.hangingWebhook(time.Second)
		facade.delete()
		stops(webhook, facade, v1alpha1.ReasonDeletionBlocked)
		Eventually(facade.exists).Should(BeFalse())
	})
})

var _ = It("A timeout is reported before independent stages are tried, and then they go on", sandboxOnly, func() {
	s := newScenario()
	s.compose(stages(stage("held", hookedConfigMap), stage("free", configMap("free"))+"  dependsOn: []\n"))
	webhook := s.hangingWebhook(time.Second)
	facade := s.facade("web", "webhook: $NS")

	Eventually(facade.events()).Should(ContainElement(And(ContainSubstring("failed calling webhook"), ContainSubstring("not tried yet"))))
	Eventually(s.configMap("free").exists).Should(BeTrue())
	webhook.Release()
	facade.waitUntilReady()
})

var _ = It("Another tenant's facade overtakes the facades that run into the time limit of a render", sandboxOnly, func() {
	s, other := newScenario(), newScenario()
	other.compose(threeStages)
	s.compose(stages(typedStage("gotemplate", "{{ range .facade.spec.count }}{{ end }}")))
	facades := gatherCrowd(func(i int) object { return s.facade(fmt.Sprint("slow-", i), fmt.Sprint("count: ", 1<<50)) })
	// The restart ends the renders that are under way or waiting.
	DeferCleanup(func() {
		controller.stop()
		for _, facade := range facades {
			facade.delete()
		}
		controller.start()
	})
	failed := func() (count int) {
		for _, facade := range facades {
			if facade.ready().Reason == v1alpha1.ReasonEvaluateFailed {
				count++
			}
		}
		return count
	}

	before := failed()
	other.readyFacade("web", "{}")
	Expect(failed()-before).To(BeNumerically("<=", 2), "the slow renders that ended meanwhile")
	Eventually(failed).Should(BeNumerically(">", 0))
})

var _ = It("A gRPC expander that hangs on one namespace's input goes on serving the others", sandboxOnly, func() {
	s, other, server := newScenario(), newScenario(), startGRPCServer()
	server.answer(func(call context.Context, config expanders.Config, input expanders.Input) (expanders.Result, error) {
		if namespace, _, _ := unstructured.NestedString(input.Facade, "metadata", "namespace"); namespace == s.namespace {
			return hangUntilDeadline(call, config, input)
		}
		return echoConfigMap(call, config, input)
	})
	s.registerGRPC(server, "")
	composition := s.compose(stages(grpcStage("only", "hello")))
	gatherCrowd(func(i int) object { return s.facade(fmt.Sprint("held-", i), "{}") })
	Eventually(composition.field("status.facades.failed")).Should(BeEquivalentTo(crowdSize))

	facade := s.tenantFacade(other.namespace, "web", "{}")
	Eventually(facade.ready).ShouldNot(BeZero())
	Expect(facade.ready()).To(beTrue())
	server.answer(echoConfigMap)
})
