package tests

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("A status field that is not there yet", func() {
	const service = "{apiVersion: v1, kind: Service, metadata: {name: late}, spec: {type: LoadBalancer, ports: [{port: 80}]}}"
	record := func(expression string) string {
		return "- name: dns\n  type: cel\n  template: |\n    resources:\n    - name: record\n" +
			`      definition: {apiVersion: v1, kind: ConfigMap, metadata: {name: late}, data: {ip: "${` + expression + `}"}}` + "\n"
	}
	var s *scenario
	BeforeEach(func() { s = newScenario() })

	It("is awaited, and the facade goes on when it comes", func() {
		s.compose(stages(stage("lb", service), record("stages.lb[0].status.loadBalancer.ingress[0].ip")))
		facade := s.facade("web", "{}")
		Eventually(facade.ready).Should(say("EvaluateStatusWait",
			s.expand(`stage "dns": waiting for Service $NS/late to have status.loadBalancer.ingress[0].ip`)))
		Expect(facade.condition("Stalled")()).NotTo(beTrue())

		s.child("v1", "Service", "late").patchStatus("status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}")
		facade.waitUntilReady()
		Expect(s.configMap("late").value("data.ip")).To(Equal("192.0.2.1"))
	})

	It("stalls the facade if a built-in kind cannot have it", func() {
		s.compose(stages(stage("lb", service), record("stages.lb[0].status.loadBalancer.ingres[0].ip")))
		facade := s.facade("web", "{}")
		Eventually(facade.ready).Should(say("EvaluateStatusFailed",
			"status.loadBalancer.ingres is not in the schema of Service (did you mean status.loadBalancer.ingress?)"))
		Expect(facade.condition("Stalled")()).To(beTrue())
	})

	It("is unknown to diff, which fails only for a misspelt one", func() {
		s.compose(stages(stage("lb", configMap("a"))))
		s.readyFacade("web", "{}")
		edit := func(field string) string {
			return diffComposition(stages(stage("lb", configMap("a"), service), record("values.service.late.status.loadBalancer."+field+"[0].ip")))
		}
		run := s.diff(edit("ingress"))
		Expect(run.code).To(Equal(1), run.stdout)
		Expect(run.stdout).To(ContainSubstring(`cannot be known yet: stage "dns": it reads the status of Service`))

		run = s.diff(edit("ingres"))
		Expect(run.code).To(Equal(2), run.stdout)
		Expect(run.stdout).To(ContainSubstring("status.loadBalancer.ingres is not in the schema of Service"))
	})

	It("stalls the facade until a custom resource's CRD declares it", func() {
		declaring := func(field string) string {
			return `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.$NS.example.com},
  spec: {group: $NS.example.com, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [
    {name: v1, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema:
      {type: object, properties: {status: {type: object, properties: {` + field + `: {type: string}}}}}}}]}}`
		}
		s.apply(declaring("hosts"))
		s.compose(stages(stage("db", widget("db")), record("values.widget.db.status.host")))
		facade := s.facade("web", "{}")
		Eventually(facade.ready).Should(say("EvaluateStatusFailed", "status.host is not in the schema of Widget (did you mean status.hosts?)"))

		s.apply(declaring("host"))
		Eventually(facade.ready).Should(say("EvaluateStatusWait", "/db to have status.host"))
	})
})
