package tests

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("A getter", func() {
	var s *scenario
	BeforeEach(func() { s = newScenario() })

	// show composes a getter of one source, and a stage that prints its value as JSON.
	show := func(resourceRef, fieldRef string) (shown func() any) {
		GinkgoHelper()
		s.compose(stages(
			stageOfType("get", "getter", fmt.Sprintf("valuesFrom: [{name: got, resourceRef: {%s}, fieldRef: [%s]}]", resourceRef, fieldRef)),
			stage("use", configMap("shown", "json: {{ values.got | tojson | quote }}"))))
		return s.configMap("shown").field("data.json")
	}
	peer := func(namespace, name, app string) object {
		GinkgoHelper()
		return s.apply(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: %s, labels: {app: %s}}, data: {host: %[2]s}}", namespace, name, app))
	}
	const host = "{path: .data.host, as: host}"

	It("follows the objects that a selector matches, in the order of their names", func() {
		shown := show(`kind: ConfigMap, selector: {matchLabels: {app: "${facade.metadata.name}"}}`, host)
		peer(newScenario().namespace, "foreign", "web")
		other := peer(s.namespace, "c", "blog")
		s.readyFacade("web", "{}")
		Expect(shown()).To(Equal("[]"))

		b, a := peer(s.namespace, "b", "web"), peer(s.namespace, "a", "web")
		Eventually(shown).Should(Equal(`[{"host": "a"}, {"host": "b"}]`))
		b.patch("data: {host: moved}")
		Eventually(shown).Should(Equal(`[{"host": "a"}, {"host": "moved"}]`))
		other.patch("metadata: {labels: {app: web}}")
		Eventually(shown).Should(Equal(`[{"host": "a"}, {"host": "moved"}, {"host": "c"}]`))
		b.patch("metadata: {labels: null}")
		Eventually(shown).Should(Equal(`[{"host": "a"}, {"host": "c"}]`))
		a.delete()
		Eventually(shown).Should(Equal(`[{"host": "c"}]`))
	})

	It("waits for a selector's minMatches, and lets no facade widen the selector", func() {
		shown := show(`kind: ConfigMap, selector: {matchLabels: {app: "${facade.spec.app}"}}, minMatches: 2`, host)
		peer(s.namespace, "a", "web")
		facade := s.facade("web", "app: web")
		Eventually(facade.ready).Should(say("EvaluateStatusWait", `"app=web"`, "found 1 of at least 2"))

		peer(s.namespace, "b", "web")
		facade.waitUntilReady()
		s.facade("web", `app: "web,app"`)
		Eventually(facade.ready).Should(say("EvaluateStatusFailed", "selector.matchLabels.app", "is not valid"))
		Expect(shown()).To(Equal(`[{"host": "a"}, {"host": "b"}]`))
	})

	It("follows an object in the namespace that the author names", func() {
		platform := newScenario().namespace
		shown := show(`kind: ConfigMap, namespace: `+platform+`, name: "${facade.spec.source}"`, host)
		peer(s.namespace, "a", "decoy")
		facade := s.facade("web", "source: a")
		Eventually(facade.ready).Should(say("EvaluateStatusWait", `ConfigMap "a" in namespace "`+platform+`" to exist`))

		peer(platform, "a", "web").patch("data: {host: far}")
		Eventually(shown).Should(Equal(`{"host": "far"}`))
	})

	It("follows a cluster-scoped object", func() {
		shown := show(`kind: Namespace, name: "${facade.metadata.namespace}"`, `{path: '.metadata.labels["example.com/tier"]', as: tier}`)
		facade := s.facade("web", "{}")
		Eventually(facade.ready).Should(say("EvaluateStatusWait", "example.com/tier"))

		object{"v1", "Namespace", "", s.namespace}.patch("metadata: {labels: {example.com/tier: gold}}")
		Eventually(shown).Should(Equal(`{"tier": "gold"}`))
	})

	It("gives a default while an object or its field is missing", func() {
		s.apply(`
apiVersion: ` + segueAPI + `
kind: GetterConfiguration
metadata: {name: lookup}
spec:
  valuesFrom:
  - name: got
    resourceRef: {kind: ConfigMap, name: a}
    fieldRef: [{path: .data.host, as: host, default: local}, {path: .data.port, as: port, default: 9007199254740993}]`)
		s.compose(stages("- {name: get, type: getter, configref: {name: lookup, namespace: $NS}}\n",
			stage("use", configMap("shown", "address: {{ values.got.host }}:{{ values.got.port }}"))))
		shown := s.configMap("shown").field("data.address")
		s.readyFacade("web", "{}")
		Expect(shown()).To(Equal("local:9007199254740993"))

		source := peer(s.namespace, "a", "web")
		Eventually(shown).Should(Equal("a:9007199254740993"))
		source.delete()
		Eventually(shown).Should(Equal("local:9007199254740993"))
	})

	It("is refused by the API server if it has both a name and a selector", func() {
		configuration := s.apply("{apiVersion: " + segueAPI + ", kind: GetterConfiguration, metadata: {name: lookup}}")
		for ref, want := range map[string]string{"name: a, selector: {}": "cannot be combined", "minMatches: 1": "needs a selector"} {
			patch := mergePatch("spec: {valuesFrom: [{name: a, resourceRef: {kind: Pod, " + ref + "}}]}")
			Expect(kube.Patch(ctx, configuration.empty(), patch)).To(MatchError(ContainSubstring(want)))
		}
	})
})
