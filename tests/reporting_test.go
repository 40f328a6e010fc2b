package tests

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/tests/internal/proxy"
)

// denyWrites has an admission policy refuse an operation on some resources of the scenario's
// namespace, with the message that a CEL expression gives. It returns the policy's binding once
// the policy refuses the probe.
func (s *scenario) denyWrites(operation, resources, message string, probe func() error) object {
	GinkgoHelper()
	const api = "admissionregistration.k8s.io/v1"
	name := s.namespace + "-" + strings.ToLower(operation)
	policy := s.apply(fmt.Sprintf(`
apiVersion: %s
kind: ValidatingAdmissionPolicy
metadata: {name: %s}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}
    resourceRules: [{apiGroups: ["*"], apiVersions: ["*"], operations: [%s], resources: [%s]}]
  validations: [{expression: "false", messageExpression: %q}]`, api, name, operation, resources, message))
	binding := s.apply(fmt.Sprintf("{apiVersion: %s, kind: ValidatingAdmissionPolicyBinding, metadata: {name: %s}, spec: {policyName: %[2]s, validationActions: [Deny]}}", api, name))
	DeferCleanup(func() {
		Expect(client.IgnoreNotFound(kube.Delete(ctx, binding.empty()))).To(Succeed())
		policy.delete()
	})
	Eventually(probe).Should(MatchError(ContainSubstring("ValidatingAdmissionPolicy")))
	return binding
}

func (o object) tryDelete() error { return kube.Delete(ctx, o.empty(), client.DryRunAll) }

func (o object) tryPatch() error {
	return kube.Patch(ctx, o.empty(), mergePatch("metadata: {labels: {probe: 'yes'}}"), client.DryRunAll)
}

var _ = Describe("When Segue gives up on a facade", sandboxOnly, func() {
	var s *scenario
	BeforeEach(func() { s = newScenario() })
	versioned := stages(stage("only", configMap("c", "v: is-{{ facade.spec.v }}")))

	It("a refused removal of the finalizer shows with the server's words", func() {
		s.compose(versioned)
		facade := s.readyFacade("web", "v: 1")
		binding := s.denyWrites("UPDATE", "$PLURAL", "'the auditors object'", facade.tryPatch)
		facade.delete()
		Eventually(facade.ready, "20s").Should(say("DeletionBlocked", "the auditors object"))
		Expect(s.configMap("c").exists()).To(BeFalse())
		binding.delete()
		Eventually(facade.get).Should(BeNil())
	})

	It("that cause goes once only another's finalizer is left", func() {
		s.compose(versioned)
		facade := s.readyFacade("web", "v: 1")
		facade.patch("metadata: {finalizers: [compositions.google.com/expander-finalizer, example.com/hold]}")
		binding := s.denyWrites("UPDATE", "$PLURAL", "'the auditors object'", facade.tryPatch)
		facade.delete()
		Eventually(facade.ready, "20s").Should(say("DeletionBlocked", "the auditors object"))
		binding.delete()
		Eventually(facade.ready, "20s").Should(say("DeletionBlocked", "its children are gone", "example.com/hold"))
		facade.letGo()
	})

	It("a refused write of mere progress stays on the facade through the retries", func() {
		var refusing atomic.Bool
		var refusals atomic.Int32
		throughProxy(proxy.Rules{Request: func(r proxy.Request) proxy.Fault {
			if !refusing.Load() || r.Namespace != s.namespace || r.Resource != "plans" || r.Subresource != "status" {
				return proxy.Fault{}
			}
			refusals.Add(1)
			return proxy.Fault{Status: http.StatusBadRequest}
		}})
		s.widgetCRD()
		s.compose(stages(stage("only", widget("w"))))
		facade := s.facade("web", "{}")
		Eventually(facade.ready).Should(say("WaitingForAppliedResources"))
		refusing.Store(true)
		s.widget("w").patchStatus(`status: {conditions: [{type: Ready, status: "False", message: copying}]}`)
		Eventually(facade.ready).Should(say("FailedApplyingManifests"))
		version := facade.get().GetResourceVersion()
		Eventually(refusals.Load).Should(BeNumerically(">", refusals.Load()+1))
		Expect(facade.get().GetResourceVersion()).To(Equal(version))
		refusing.Store(false)
	})

	It("the cause is in an event if the status is refused too", func() {
		s.compose(versioned)
		facade := s.readyFacade("web", "v: 1")
		binding := s.denyWrites("UPDATE", "$PLURAL, $PLURAL/status", "'the auditors object'", facade.tryPatch)
		facade.delete()
		Eventually(facade.events(), "20s").Should(ContainElements(
			MatchRegexp("^DeletionBlocked: .*the auditors object"), MatchRegexp("^StatusRefused: .*the auditors object")))
		binding.delete()
		Eventually(facade.get).Should(BeNil())
	})

	It("a status that a policy has refused is written once the policy has gone", func() {
		s.compose(versioned)
		facade := s.readyFacade("web", "v: 1")
		binding := s.denyWrites("UPDATE", "$PLURAL/status", "'the auditors object'", func() error {
			return kube.Status().Patch(ctx, facade.empty(), mergePatch("status: {observedGeneration: 7}"), client.DryRunAll)
		})
		s.facade("web", "v: 2")
		Eventually(facade.events()).Should(ContainElement(HavePrefix("StatusRefused")))
		binding.delete()
		Eventually(facade.ready, "20s").Should(beTrue())
	})

	It("a named shard that cannot hand it over says so, although its cache has lost the facade", func() {
		var refusing atomic.Bool
		kubeconfig, err := cluster.KubeconfigFor(controllerUser+"-east", "system:masters")
		Expect(err).NotTo(HaveOccurred())
		east := newController(proxied(kubeconfig, proxy.Rules{Request: func(r proxy.Request) proxy.Fault {
			if refusing.Load() && r.Verb == "patch" && r.Resource == "plans" {
				return proxy.Fault{Status: http.StatusBadRequest}
			}
			return proxy.Fault{}
		}}), "--leader-elect", "--shard", "east")
		DeferCleanup(east.stop)
		east.start()
		s.compose(versioned)
		facade := s.facadeIn("east", "web", "{v: 1}")
		facade.waitUntilReady()
		refusing.Store(true)
		facade.moveTo("")
		Eventually(facade.ready, "20s").Should(say("FailedApplyingManifests", "writing Plan"))
		refusing.Store(false)
		facade.waitUntilReady()
	})

	It("a kind that cannot be watched shows on its facades", func() {
		s.compose(versioned)
		facade := s.readyFacade("web", "v: 1")
		var refusing atomic.Bool
		refusing.Store(true)
		throughProxy(proxy.Rules{Request: func(r proxy.Request) proxy.Fault {
			if refusing.Load() && r.Resource == s.plural && (r.Verb == "list" || r.Verb == "watch") {
				return proxy.Fault{Status: http.StatusBadRequest}
			}
			return proxy.Fault{}
		}})
		Eventually(facade.ready, "20s").Should(say("FailedApplyingManifests", "cannot watch"))
		refusing.Store(false)
		facade.waitUntilReady()
	})

	DescribeTable("a write that is always refused shows on the facade, until it is allowed:", func(write, reason string, act func(facade object)) {
		var refusing atomic.Bool
		var refusals atomic.Int32
		throughProxy(proxy.Rules{Request: func(r proxy.Request) proxy.Fault {
			if !refusing.Load() || r.Namespace != s.namespace || strings.TrimSpace(r.Verb+" "+r.Resource+" "+r.Subresource) != write {
				return proxy.Fault{}
			}
			refusals.Add(1)
			return proxy.Fault{Status: http.StatusBadRequest}
		}})
		s.compose(versioned)
		facade := s.readyFacade("web", "v: 1")
		refusing.Store(true)
		act(facade)
		Eventually(facade.ready, "20s").Should(say(reason))

		By("staying as it is through the retries")
		version := facade.get().GetResourceVersion()
		Eventually(refusals.Load).Should(BeNumerically(">", refusals.Load()+1))
		Expect(facade.get().GetResourceVersion()).To(Equal(version))

		refusing.Store(false)
		Eventually(facade.ready).ShouldNot(say(reason))
	},
		Entry("the Plan's status", "update plans status", "FailedApplyingManifests", func(object) { s.facade("web", "v: 2") }),
		Entry("the Plan's finalizer", "patch plans", "DeletionBlocked", func(facade object) { facade.delete() }),
		Entry("an Approval's status", "update approvals status", "FailedApplyingManifests", func(object) { s.approval("late", strings.Repeat("0", 32)) }),
		Entry("the handover to a shard", "patch plans", "FailedApplyingManifests", func(facade object) {
			facade.moveTo("elsewhere")
			DeferCleanup(facade.patch, "metadata: {labels: null}")
		}),
	)
})

var _ = Describe("A Secret's value that only a live child still holds", sandboxOnly, func() {
	const outgoing, present = "0ld-Tr0ub4dor", "n3w-c0rrect-h0rse"
	var s *scenario
	var source object
	BeforeEach(func() {
		s = newScenario()
		source = s.apply("{apiVersion: v1, kind: Secret, metadata: {name: source}, stringData: {k: " + outgoing + "}}")
	})
	fetched := getter("db", "Secret", "source", ".data.k")
	const copied = "{{ values.db.value | b64decode }}"
	rotate := func() { source.patch("stringData: {k: " + present + "}") }
	expectHidden := func(facade object) {
		GinkgoHelper()
		settle()
		shown := facade.yaml() + s.plan(facade.name).yaml() + s.composition().yaml() + strings.Join(facade.events()(), "\n")
		for line := range strings.Lines(controller.output()) {
			if strings.Contains(line, s.namespace+"/") {
				shown += line
			}
		}
		for _, value := range []string{outgoing, present} {
			Expect(shown).NotTo(SatisfyAny(ContainSubstring(value), ContainSubstring(base64.StdEncoding.EncodeToString([]byte(value)))))
		}
	}
	// restartAndReconcile returns once a new process has written the facade's status.
	restartAndReconcile := func(facade object, spec string) {
		GinkgoHelper()
		controller.restart()
		s.facade(facade.name, spec)
		Eventually(facade.ready).Should(HaveField("Current", true))
	}

	It("is hidden in the refusal of a deletion, when the Secret has gone and after a restart", func() {
		s.compose(stages(fetched, stage("use", configMap("c", "url: db://app:"+copied+"@host", "tier: platinum"))))
		facade := s.readyFacade("web", "{}")
		binding := s.denyWrites("DELETE", "configmaps", "'keep ' + oldObject.data.tier + ' with ' + oldObject.data.url", s.configMap("c").tryDelete)
		controller.stop()
		source.delete()
		facade.delete()
		controller.start()
		Eventually(facade.ready).Should(say("DeletionBlocked", "keep platinum with"))
		expectHidden(facade)
		Expect(facade.ready().Message).To(ContainSubstring("db://app:[redacted]@host"))
		binding.delete()
		Eventually(facade.get).Should(BeNil())
	})

	It("is hidden in the refusal of a prune, which shows a child without Secrets as it is", func() {
		s.compose(stages(fetched, stage("use", when("facade.spec.wanted", configMap("c", "v: "+copied)), when("facade.spec.wanted", configMap("plain", "v: platinum")))))
		facade := s.readyFacade("web", "wanted: true")
		s.denyWrites("DELETE", "configmaps", "'keep ' + oldObject.data.v", s.configMap("c").tryDelete)
		controller.stop()
		rotate()
		s.facade("web", "wanted: false")
		controller.start()
		Eventually(facade.ready).Should(say("FailedApplyingManifests", "cannot prune"))
		restartAndReconcile(facade, "{wanted: false, again: true}")
		expectHidden(facade)
		Expect(facade.ready()).To(say("FailedApplyingManifests", "keep [redacted]", "keep platinum"))
	})

	It("is hidden in the server's diff of a Pod, after a restart and when the template drops it", func() {
		s.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}")
		s.compose(stages(fetched, stage("use", annotated(`apiVersion: v1
kind: Pod
metadata:
  name: app
spec:
  containers:
  - name: main
    image: example.com/app
    env: [{name: PASSWORD, value: "{% if facade.spec.copy %}`+copied+`{% else %}none{% endif %}"}]`, "compositions.google.com/ready-if: 'true'"))))
		facade := s.readyFacade("web", "copy: true")
		rotate()
		Eventually(facade.ready).Should(say("FailedApplyingManifests", "pod updates may not change fields"))
		expectHidden(facade)
		restartAndReconcile(facade, "{copy: true, again: true}")
		expectHidden(facade)
		restartAndReconcile(facade, "copy: false")
		expectHidden(facade)
		Expect(facade.ready()).To(say("FailedApplyingManifests", "pod updates may not change fields", "[redacted]"))
	})

	It("is hidden in a child's own message, which still quotes it after the update", func() {
		s.widgetCRD()
		s.compose(stages(fetched, stage("use", widget("w")+"\nspec: {password: '"+copied+"'}")))
		facade := s.facade("web", "{}")
		Eventually(s.widget("w").exists).Should(BeTrue())
		rotate()
		Eventually(s.widget("w").field("spec.password")).Should(Equal(present))
		s.widget("w").patchStatus(`status: {conditions: [{type: Ready, status: "False", message: "cannot log in with ` + outgoing + ` any more"}]}`)
		Eventually(facade.ready).Should(say("WaitingForAppliedResources", "cannot log in with"))
		expectHidden(facade)
		restartAndReconcile(facade, "again: true")
		expectHidden(facade)
	})

	It("is hidden in the outcome of a Job, which the Plan stores", func() {
		manifest := strings.Replace(job("migrate", "pending"), "name: main", "name: main, args: ['"+copied+"']", 1)
		s.compose(stages(fetched, stage("use", manifest+"\n  ttlSecondsAfterFinished: 3600\n  managedBy: example.com/nobody")))
		facade := s.facade("web", "{}")
		migration := s.child("batch/v1", "Job", "migrate")
		Eventually(migration.exists).Should(BeTrue())
		at := "'" + time.Now().UTC().Format(time.RFC3339) + "'"
		failed := `status: "True", reason: Refused, lastTransitionTime: ` + at + `, message: "cannot log in with ` + outgoing + `"`
		migration.patchStatus("status: {startTime: " + at + ", conditions: [{type: FailureTarget, " + failed + "}, {type: Failed, " + failed + "}]}")
		Eventually(s.plan("web").yaml, "20s").Should(ContainSubstring("finished:"))
		expectHidden(facade)
	})

	It("is hidden in an output and a later stage, if the child is applied once", func() {
		s.compose(stages(fetched, stage("first", annotated(configMap("first", "url: db://app:"+copied+"@host"), "compositions.google.com/apply: once")),
			stage("second", configMap("second", "url: {{ values.configmap.first.data.url }}"))) + "outputs: {url: '${values.configmap.second.data.url}'}")
		facade := s.readyFacade("web", "{}")
		rotate()
		restartAndReconcile(facade, "again: true")
		expectHidden(facade)
		Expect(facade.value("status.url")).To(Equal("db://app:[redacted]@host"))
	})
})

var _ = Describe("A child whose message keeps changing", sandboxOnly, func() {
	It("causes few status writes, and the last message and the transition arrive", func() {
		const changes = 40
		s := newScenario()
		s.widgetCRD()
		s.compose(stages(stage("only", widget("w"))))
		facade := s.facade("web", "{}")
		Eventually(facade.ready).Should(say("WaitingForAppliedResources"))
		since := markAudit()
		step := 0
		Eventually(func() int {
			step++
			s.widget("w").patchStatus(fmt.Sprintf(`status: {conditions: [{type: Ready, status: "False", message: "copied %d rows"}]}`, step))
			return step
		}).WithPolling(50 * time.Millisecond).Should(Equal(changes))
		Eventually(facade.ready).Should(say("WaitingForAppliedResources", fmt.Sprintf("copied %d rows", changes)))
		Expect(s.plan("web").ready().Message).To(Equal(facade.ready().Message))
		Expect(len(only(s.requests(since)(), request.writes))).To(BeNumerically("<", changes/2))

		s.widget("w").patchStatus(readyStatus)
		facade.waitUntilReady()
	})
})
