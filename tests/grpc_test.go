package tests

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/crds"
	"github.com/segue-project/segue/internal/testutil/testcert"
)

var _ = Describe("A gRPC expander", sandboxOnly, func() {
	var (
		s      *scenario
		server *grpcServer
	)
	BeforeEach(func() {
		s = newScenario()
		server = startGRPCServer()
	})

	It("renders manifests, and prunes only when it says that there are none", func() {
		s.registerGRPC(server, "")
		s.compose(stages(grpcStage("only", "hello")))
		s.readyFacade("web", "word: one")
		Expect(s.configMap("web").value("data")).To(Equal(map[string]any{"config": "hello", "word": "one"}))

		server.answer(func(context.Context, expanders.Config, expanders.Input) (expanders.Result, error) {
			return expanders.Result{}, errors.New("no such word")
		})
		Eventually(s.facade("web", "word: two").ready).Should(say("EvaluateStatusFailed", `stage "only": no such word`))
		Expect(s.configMap("web").exists()).To(BeTrue())

		server.reply(expanders.Result{})
		s.readyFacade("web", "word: three")
		Eventually(s.configMap("web").exists).Should(BeFalse())
		Expect(server.validations.Load()).To(BeEquivalentTo(1))
	})

	It("sees earlier stages, and gives values that keep their types", func() {
		server.answer(func(_ context.Context, config expanders.Config, input expanders.Input) (expanders.Result, error) {
			return expanders.Result{Values: map[string]any{"got": map[string]any{
				"spec": input.Facade["spec"], "resource": config.Resource, "context": input.Context["spec"],
				"byKind": input.Values["configmap"] != nil, "byStage": input.Stages["first"] != nil,
			}}}, nil
		})
		s.registerGRPC(server, "")
		s.apply("{apiVersion: " + segueAPI + ", kind: Context, metadata: {name: context}, spec: {project: shop}}")
		s.compose(stages(stage("first", configMap("first")), grpcStage("fetch", ""),
			stage("use", configMap("app", "got: {{ values.got | tojson | quote }}", "next: '{{ values.got.spec.big + 1 }}'"))))
		s.readyFacade("web", `{million: 1000000, big: 9007199254740993, texts: ["007", "true", "no", ""]}`)
		Expect(s.configMap("app").value("data.got")).To(MatchJSON(s.expand(`{"resource": "$PLURAL", "context": {"project": "shop"}, "byKind": true, "byStage": true,
			"spec": {"million": 1000000, "big": 9007199254740993, "texts": ["007", "true", "no", ""]}}`)))
		Expect(s.configMap("app").value("data.next")).To(Equal("9007199254740994"))
	})

	It("gets the object of its own kind that a configref names", func() {
		s.widgetCRD()
		s.registerGRPC(server, "config: {group: $NS.example.com, version: v1, kind: Widget}")
		settings := s.apply(widget("settings") + "\nspec: {size: small}")
		s.compose(stages("- {name: only, type: $NS, template: '', configref: {name: settings, namespace: $NS}}\n"))
		s.readyFacade("web", "{}")
		Expect(s.configMap("web").value("data.config")).To(MatchJSON(s.expand(
			`{"apiVersion": "$NS.example.com/v1", "kind": "Widget", "metadata": {"namespace": "$NS", "name": "settings"}, "spec": {"size": "small"}}`)))

		settings.patch("spec: {size: large}")
		Eventually(s.configMap("web").field("data.config")).Should(ContainSubstring("large"))
	})

	It("cannot be made by a facade's string to render another object", func() {
		server.answer(func(_ context.Context, _ expanders.Config, input expanders.Input) (expanders.Result, error) {
			spec, _ := input.Facade["spec"].(map[string]any)
			return expanders.Result{Manifests: []byte(configMap("web", "word: ") + fmt.Sprint(spec["word"]))}, nil
		})
		s.registerGRPC(server, "")
		s.compose(stages(grpcStage("only", "")))
		s.readyFacade("web", "word: one")
		facade := s.facade("web", fmt.Sprintf("word: %q", "two\n---\n"+configMap("intruder")))
		Eventually(facade.ready).Should(say("EvaluateStatusFailed", "spec.word"))
		Expect(s.configMap("intruder").exists()).To(BeFalse())
	})

	It("may wait, and is asked again", func() {
		server.reply(expanders.Result{Wait: "waiting for a lease"})
		s.registerGRPC(server, "")
		s.compose(stages(grpcStage("lease", ""), stage("later", configMap("later"))))
		facade := s.facade("web", "{}")
		Eventually(s.plan("web").condition("Waiting")).Should(say("EvaluateStatusWait", `stage "lease": waiting for a lease`))
		Expect(s.configMap("later").exists()).To(BeFalse())

		server.answer(echoConfigMap)
		facade.waitUntilReady()
		Expect(s.configMap("later").exists()).To(BeTrue())
	})

	It("shows on the Composition what it refuses, and that it is down", func() {
		s.registerGRPC(server, "")
		composition := s.submit(stages(grpcStage("only", "invalid")))
		Eventually(composition.condition("Error")).Should(say("ValidationFailed", `stage "only": line 2: not a greeting`))
		Expect(composition.value("status.stages.only.validationStatus")).To(Equal("failed"))

		server.stop()
		s.submit(stages(grpcStage("only", "hello")))
		Eventually(composition.condition("Error")).Should(say("ValidationFailed", server.address, "connection refused"))
		Expect(composition.value("status.stages.only.validationStatus")).To(Equal("error"))

		server.start()
		composition.waitUntilReady()
	})

	DescribeTable("that fails leaves live objects, names the cause, and recovers by itself", func(spoil func(), reason, cause string) {
		s.registerGRPC(server, "")
		composition := s.compose(stages(grpcStage("only", "hello")))
		facade := s.readyFacade("web", "word: one")
		uid := s.configMap("web").uid()

		spoil()
		s.facade("web", "word: two")
		Eventually(facade.ready).Should(say(reason, `stage "only"`, strings.ReplaceAll(cause, "$ADDRESS", server.address)))
		since := settle()
		Expect(s.configMap("web").value("data.word")).To(Equal("one"))
		Expect(composition.ready()).To(beTrue())
		Consistently(s.requests(since)).Should(BeEmpty())

		server.answer(echoConfigMap)
		server.start()
		facade.waitUntilReady()
		Expect(s.configMap("web").value("data.word")).To(Equal("two"))
		Expect(s.configMap("web").uid()).To(Equal(uid))
	},
		Entry("when it is dead", func() { server.stop() }, "EvaluateStatusFailed", "$ADDRESS is unavailable: connection refused"),
		Entry("when it is slow", func() { server.answer(hangUntilDeadline) }, "EvaluateStatusFailed", "$ADDRESS did not answer within the limit of 5s"),
		Entry("when its reply is not YAML", func() { server.reply(expanders.Result{Manifests: []byte("data: [oops")}) },
			"FailedLoadingManifestsFromPlan", "not valid YAML"),
	)

	It("that hangs with more facades than there are workers delays no other facade", func() {
		const facades, workers = 80, 32
		other := newScenario()
		other.compose(stages(stage("only", configMap("app"))))
		server.answer(hangUntilDeadline)
		s.registerGRPC(server, "")
		composition := s.compose(stages(grpcStage("only", "hello")))
		s.crowdOfFacades(facades)

		// Had it queued behind them, each would have had its call by now.
		other.readyFacade("web", "{}")
		Expect(server.evaluations.Load()).To(BeNumerically("<", workers))

		Eventually(composition.field("status.facades.failed")).Should(BeEquivalentTo(facades))
		Expect(s.plan("web-79").ready()).To(say("EvaluateStatusFailed", "did not answer"))
		other.readyFacade("web", "edited: true")
		Expect(server.evaluations.Load()).To(BeNumerically("<", workers))

		server.answer(echoConfigMap)
		Eventually(composition.field("status.facades.ready")).Should(BeEquivalentTo(facades))
	})

	It("takes a burst of facades without an error", func() {
		const facades = 200
		server.answer(func(call context.Context, config expanders.Config, input expanders.Input) (expanders.Result, error) {
			time.Sleep(50 * time.Millisecond) // so that the calls overlap
			return echoConfigMap(call, config, input)
		})
		s.registerGRPC(server, "")
		composition := s.compose(stages(grpcStage("only", "hello")))
		controller.stop()
		s.crowdOfFacades(facades)
		from := len(controller.output())
		controller.start()

		Eventually(composition.field("status.facades.ready")).Should(BeEquivalentTo(facades))
		Expect(controller.output()[from:]).NotTo(ContainSubstring(server.address))
		var warnings corev1.EventList
		Expect(kube.List(ctx, &warnings, client.InNamespace(s.namespace), client.MatchingFields{"type": "Warning"})).To(Succeed())
		Expect(warnings.Items).To(BeEmpty())
		Expect(server.validations.Load()).To(BeEquivalentTo(2), "once in each life of the controller")
	})

	It("is reached over TLS with a client certificate, and both can be rotated", func() {
		secure := func(identity, caller testcert.Identity) {
			server.stop()
			server.options = []grpc.ServerOption{grpc.Creds(credentials.NewTLS(identity.Server(caller)))}
			server.start()
		}
		trust := func(identity, caller testcert.Identity) {
			s.apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: $NS, namespace: composition-system}, stringData: {ca.crt: %q, tls.crt: %q, tls.key: %q}}",
				identity.Certificate, caller.Certificate, caller.Key))
		}
		identity, caller := testcert.New(time.Hour), testcert.New(time.Hour)
		secure(identity, caller)
		registration := s.registerGRPC(server, "tls: {secretName: $NS, serverName: "+testcert.Name+"}")
		composition := s.submit(stages(grpcStage("only", "hello")))
		for _, each := range []object{registration, composition} {
			Eventually(each.ready).Should(say("ValidationFailed", s.expand("Secret composition-system/$NS does not exist")))
		}
		trust(identity, caller)
		registration.waitUntilReady()
		composition.waitUntilReady()
		s.readyFacade("web", "word: one")

		identity, caller = testcert.New(time.Hour), testcert.New(time.Hour)
		secure(identity, caller)
		facade := s.facade("web", "word: two")
		Eventually(facade.ready).Should(say("EvaluateStatusFailed", "its certificate is not accepted"))
		trust(identity, caller)
		facade.waitUntilReady()
		Expect(s.configMap("web").value("data.word")).To(Equal("two"))
	})

	It("is followed by its Compositions as it is registered, moved and removed", func() {
		composition := s.submit(stages("- {name: only, type: $NS, version: v2.0.0, template: hello}\n"))
		missing := say("ValidationFailed", s.expand(`no expander of type "$NS"`), s.expand("ExpanderVersion composition-system/composition-$NS"))
		Eventually(composition.ready).Should(missing)
		s.registerGRPC(server, "validVersions: [v1.0.0]")
		Eventually(composition.ready).Should(say("ValidationFailed", `no version "v2.0.0": use latest, v1.0.0`))
		s.registerGRPC(server, "validVersions: [v1.0.0, v2.0.0]")
		composition.waitUntilReady()
		s.readyFacade("web", "{}")

		moved := startGRPCServer()
		moved.reply(expanders.Result{Manifests: []byte(configMap("web", "config: moved"))})
		registration := s.registerGRPC(moved, "validVersions: [v2.0.0]")
		Eventually(s.configMap("web").field("data.config")).Should(Equal("moved"))

		registration.delete()
		Eventually(composition.ready).Should(missing)
		Expect(s.configMap("web").exists()).To(BeTrue())
	})

	It("replaces a built-in one only if it has an endpoint", func() {
		template := "resources: [{name: a, definition: {apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {config: built-in}}}]"
		s.compose(stages(fmt.Sprintf("- {name: only, type: cel, template: %q}\n", template)))
		leftover := s.expanderVersion("cel", "type: grpc, validVersions: [v0.0.1]")
		Eventually(leftover.ready).Should(say("BuiltIn"))
		s.readyFacade("web", "{}")
		Expect(s.configMap("web").value("data.config")).To(Equal("built-in"))

		server.answer(func(call context.Context, config expanders.Config, input expanders.Input) (expanders.Result, error) {
			if config.Template != template {
				return expanders.Result{Wait: "not this spec's stage"}, nil
			}
			return echoConfigMap(call, config, input)
		})
		leftover.patch("spec: {endpoint: '" + server.address + "'}")
		Eventually(s.configMap("web").field("data.config")).Should(Equal(template))
		leftover.delete()
		Eventually(s.configMap("web").field("data.config")).Should(Equal("built-in"))
	})
})

var _ = Describe("An ExpanderVersion", func() {
	var s *scenario
	BeforeEach(func() { s = newScenario() })

	// No Composition uses these addresses, so none is dialled.
	It("lists the address of each version", func() {
		registration := s.expanderVersion("$NS", "type: grpc, validVersions: [v0.10.0, v0.9.1], image: cue, imageRegistry: registry.example.com")
		registration.waitUntilReady()
		Expect(registration.value("status.versionMap")).To(Equal(map[string]any{
			"v0.9.1": s.expand("composition-$NS-v0-9-1:8443"), "v0.10.0": s.expand("composition-$NS-v0-10-0:8443"), "latest": s.expand("composition-$NS-v0-10-0:8443"),
		}))
		onSandbox(func() {
			since := settle()
			controller.restart()
			settle()
			Expect(only(since.requests(), func(r request) bool { return r.writes() && r.name == registration.name })).To(BeEmpty())
		})
	})

	It("of type job is refused, with the remedy", func() {
		registration := s.expanderVersion("$NS", "validVersions: [v0.0.1]")
		for _, each := range []object{registration, s.submit(stages(grpcStage("only", "")))} {
			Eventually(each.condition("Error")).Should(say("ValidationFailed", "type job", "set spec.type to grpc"))
		}
		Expect(registration.value("status.versionMap")).To(BeNil())
	})

	It("with an endpoint that is no host and port is refused at once", func() {
		for _, endpoint := range []string{"example.com", "https://example.com:8443", "example.com:0", ":8443"} {
			registration := &v1alpha1.ExpanderVersion{Spec: v1alpha1.ExpanderVersionSpec{Type: v1alpha1.ExpanderTypeGRPC, Endpoint: endpoint}}
			registration.Namespace, registration.Name = s.namespace, "composition-bad"
			Expect(kube.Create(ctx, registration)).To(MatchError(ContainSubstring("spec.endpoint")))
		}
	})

	It("is not needed by built-in stages, nor is its CRD", sandboxOnly, func() {
		about := func(r request) bool { return strings.Contains(r.resource+r.name, "expanderversions") }
		since := settle()
		s.compose(stages(stage("only", configMap("app"))))
		s.readyFacade("web", "{}")
		Expect(only(since.requests(), about)).To(BeEmpty())

		DeferCleanup(func() { Expect(crds.Install(ctx, cluster.Config())).To(Succeed()) })
		object{"apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "expanderversions.composition.google.com"}.deleteAndWait()
		s.compose(stages(stage("only", configMap("app", "crd: gone"))))
		controller.restart()
		s.compose(stages(stage("only", configMap("app", "crd: absent"))))
		Eventually(s.configMap("app").field("data.crd")).Should(Equal("absent"))

		composition := s.submit(stages(grpcStage("only", "hello")))
		Eventually(composition.ready).Should(say("ValidationFailed", "no expander of type"))
		Expect(crds.Install(ctx, cluster.Config())).To(Succeed())
		s.registerGRPC(startGRPCServer(), "").waitUntilReady()
		composition.waitUntilReady()
	})
})

var _ = Describe("The gRPC sample", sandboxOnly, func() {
	It("works with its own program", func() {
		apply := func(text string) object {
			applied := applyIn("default", text)
			DeferCleanup(func() { applied.deleteAndWait() })
			applied.waitUntilReady()
			return applied
		}
		apply(servePeers())
		apply(readFile("../samples/grpc/composition.yaml"))
		facade := apply(readFile("../samples/grpc/facade.yaml"))
		Expect(facade.value("status.quorum")).To(BeEquivalentTo(2))
		Expect(object{"v1", "ConfigMap", "default", "ledger-peers"}.value("data.peers")).To(Equal(
			"ledger-0.ledger.default.svc:7000,ledger-1.ledger.default.svc:7000,ledger-2.ledger.default.svc:7000"))

		facade.patch("spec: {members: 4}")
		Eventually(facade.ready).Should(say("EvaluateStatusFailed", "must be an odd number"))
	})
})
