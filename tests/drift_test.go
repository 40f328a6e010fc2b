package tests

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

const (
	deployment = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 1
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: web, image: "nginx:1.27-alpine", resources: {requests: {cpu: 10m}, limits: {cpu: 1000m}}, securityContext: {}}]`
	service = "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}"
	secret  = "{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {key: original}}"
)

var _ = Describe("Drift", func() {
	var s *scenario
	BeforeEach(func() { s = newScenario() })

	It("is repaired: an edit, a removed field, a Secret's data, a scale, a delete", func() {
		s.compose(stages(stage("only", configMap("a", "k: v"), secret, deployment)))
		facade := s.readyFacade("web", "{}")
		a, key, web := s.configMap("a"), s.child("v1", "Secret", "key"), s.child("apps/v1", "Deployment", "web")

		a.patch("data: {k: edited, theirs: stays}")
		Eventually(a.field("data")).Should(Equal(map[string]any{"k": "v", "theirs": "stays"}))
		a.patch("data: {k: null}")
		Eventually(a.field("data.k")).Should(Equal("v"))
		key.patch("data: {key: ZWRpdGVk}")
		Eventually(key.field("data.key")).Should(Equal("b3JpZ2luYWw="))
		web.patch("spec: {replicas: 5}")
		Eventually(web.field("spec.replicas")).Should(BeEquivalentTo(1))
		uid := a.uid()
		a.delete()
		Eventually(a.uid).ShouldNot(BeElementOf(uid, ""))
		Eventually(facade.events()).Should(ContainElement(SatisfyAll(HavePrefix("Restored"), HaveSuffix("since it was deleted"))))
	})

	It("that came while the controller was down is repaired", sandboxOnly, func() {
		s.compose(stages(stage("only", configMap("a", "k: v"))))
		s.readyFacade("web", "{}")
		controller.stop()
		s.configMap("a").patch("data: {k: edited}")
		controller.start()
		Eventually(s.configMap("a").field("data.k")).Should(Equal("v"))
	})

	It("includes a field that leaves the template", func() {
		s.compose(stages(stage("only", "apiVersion: v1\nkind: Secret\nmetadata: {name: key}\nstringData: {{ facade.spec.data | tojson }}")))
		s.readyFacade("web", "data: {a: one, b: two}")
		s.readyFacade("web", "data: {a: one}")
		Expect(s.child("v1", "Secret", "key").value("data")).To(SatisfyAll(HaveLen(1), HaveKey("a")))
	})

	It("is left in a child that is applied once", sandboxOnly, func() {
		random := annotated(configMap("seed", "v: "+strings.Repeat("x{{ range(1000) | random }}", 6)), "compositions.google.com/apply: once")
		s.compose(stages(stage("only", random)))
		facade := s.readyFacade("web", "{}")
		seed := s.configMap("seed")

		quiet := settle()
		seed.patch("data: {v: edited}")
		controller.restart()
		Consistently(s.requests(quiet)).Should(BeEmpty())
		Expect(seed.value("data.v")).To(Equal("edited"))

		seed.delete()
		Eventually(seed.field("data.v")).Should(HavePrefix("x"))
		Eventually(facade.events()).Should(ContainElement(HavePrefix("Restored")))
	})
})

var _ = Describe("Requests", sandboxOnly, func() {
	var s *scenario
	BeforeEach(func() { s = newScenario() })

	It("for a new facade are those of the design, and one event", func() {
		s.compose(stages(
			stage("first", configMap("a"), secret, "{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}"),
			stage("second", service, configMap("b")),
			stage("third", configMap("c", "ip: {{ values.service.web.spec.clusterIP }}"))))
		s.readyFacade("first", "{}").deleteAndWait()

		since := settle()
		s.readyFacade("web", "{}")
		settle()
		count := map[string]int{}
		for _, r := range s.requests(since)() {
			count[r.verb+" "+r.resource]++
		}
		Expect(count).To(Equal(map[string]int{
			"create plans": 1, "update plans": 2, "update plans/status": 1, "patch " + s.plural: 1, "patch " + s.plural + "/status": 1,
			"patch configmaps": 3, "patch secrets": 1, "patch serviceaccounts": 1, "patch services": 1, "create events": 1,
		}))
	})

	It("stop while facades are Ready or wait, and a restart writes nothing", func() {
		s.widgetCRD()
		s.compose(stages(
			stage("first", when("facade.spec.wait == 'never'", strings.Join([]string{deployment, service, secret}, "\n---\n")),
				when("facade.spec.wait == 'child'", widget("slow")),
				when("facade.spec.wait == 'kind'", "{apiVersion: absent.example.com/v1, kind: Gadget, metadata: {name: g}}")),
			getter("db", "ConfigMap", "missing", ".data.k")+"  when: facade.spec.wait == 'getter'\n"))
		s.readyFacade("ready", "wait: never")
		Eventually(s.facade("child", "wait: child").ready).Should(say("WaitingForAppliedResources"))
		Eventually(s.facade("getter", "wait: getter").ready).Should(say("EvaluateStatusWait"))
		Eventually(s.facade("kind", "wait: kind").ready).Should(say("FailedApplyingManifests"))

		quiet := settle()
		s.child("v1", "Service", "web").patch("metadata: {labels: {theirs: fine}}")
		Consistently(s.requestsAnywhere(quiet), 4*time.Second).Should(BeEmpty())

		controller.restart()
		settle()
		Expect(only(s.requestsAnywhere(quiet)(), request.writes)).To(BeEmpty())
	})
})

var _ = Describe("What the server normalises or drops", sandboxOnly, func() {
	It("causes no loop of writes", func() {
		s := newScenario()
		s.compose(stages(stage("only", `{apiVersion: v1, kind: LimitRange, metadata: {name: l, labels: {}}, spec: {limits: [{type: Container, max: {cpu: 1000m}, min: {} }]}}`,
			"{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {}, binaryData: null}")))
		s.readyFacade("web", "{}")
		Expect(s.child("v1", "LimitRange", "l").value("spec.limits[0].max.cpu")).To(Equal("1"))
		since := settle()
		s.readyFacade("web", "edited: true")
		Expect(only(s.requests(since)(), func(r request) bool { return r.resource == "limitranges" || r.resource == "configmaps" })).To(BeEmpty())
	})
})

var _ = Describe("kubectl wait", sandboxOnly, func() {
	It("cannot take an edited facade for Ready before its stages are", func() {
		s := newScenario()
		s.compose(stages(stage("only", annotated(configMap("c", "v: v{{ facade.spec.v }}"), `compositions.google.com/ready-if: self.data.v == "v1"`))))
		s.readyFacade("web", "v: 1")
		controller.stop()
		facade := s.facade("web", "v: 2")
		// kubectl believes a condition only if it describes the generation.
		Expect(facade.ready().Current).To(BeFalse())
		controller.start()
		Consistently(facade.ready).ShouldNot(beTrue())
		Eventually(facade.ready).Should(say("WaitingForAppliedResources"))
	})
})
