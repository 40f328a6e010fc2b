package tests

import (
	"encoding/base64"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// getter writes a stage that fetches one field as values.<name>.value.
func getter(name, kind, source, path string) string {
	return "- name: " + name + "\n  type: getter\n  template: |\n" +
		"    valuesFrom: [{name: " + name + ", resourceRef: {version: v1, kind: " + kind + ", resource: unused, name: " + source + "}, fieldRef: [{path: " + path + ", as: value}]}]\n"
}

var _ = Describe("Values", func() {
	var s *scenario
	BeforeEach(func() { s = newScenario() })

	It("are awaited by a getter, which wakes when they come and when they change", func() {
		s.compose(stages(getter("db", "ConfigMap", "source", ".data.host"), stage("use", configMap("app", "host: {{ values.db.value }}"))))
		facade := s.facade("web", "{}")
		Eventually(facade.ready).Should(say("EvaluateStatusWait", `stage "db"`, `ConfigMap "source" to exist`))

		s.apply(configMap("source", "other: x"))
		Eventually(facade.ready).Should(say("EvaluateStatusWait", `"source" to have .data.host`))

		s.apply(configMap("source", "host: one"))
		facade.waitUntilReady()
		Expect(s.plan("web").value("spec.stages.db.values")).To(MatchJSON(`{"db": {"value": "one"}}`))

		s.apply(configMap("source", "host: two"))
		Eventually(s.configMap("app").field("data.host")).Should(Equal("two"))
	})

	It("that a getter reads from an earlier stage are those just applied", func() {
		s.compose(stages(
			stage("make", configMap("source", "host: {{ facade.spec.host }}")),
			getter("db", "ConfigMap", "source", ".data.host"),
			stage("use", configMap("app", "host: {{ values.db.value }}"))))
		for _, host := range []string{"a", "b", "c", "d", "e"} {
			s.readyFacade("web", "host: "+host)
			Expect(s.configMap("app").value("data.host")).To(Equal(host))
		}
	})

	It("may not come from two stages under one key", func() {
		s.apply(configMap("source", "host: one"))
		second := "- name: again" + getter("db", "ConfigMap", "source", ".data.host")[len("- name: db"):]
		s.compose(stages(getter("db", "ConfigMap", "source", ".data.host"), second))
		Eventually(s.facade("web", "{}").ready).Should(say("DuplicateValueKey", `stage "again"`, "values.db", `stage "db"`))
	})

	It("of Secrets stay out of the Plan and the status", func() {
		const fetched, rendered = "fetched-s3cret", "rendered-s3cret"
		s.apply("{apiVersion: v1, kind: Secret, metadata: {name: source}, stringData: {password: " + fetched + "}}")
		s.compose(stages(
			getter("db", "Secret", "source", ".data.password"),
			stage("use", "{apiVersion: v1, kind: Secret, metadata: {name: own}, stringData: {key: "+rendered+", port: '5432'}}",
				configMap("app", "dsn: db://me:{{ values.db.value | b64decode }}@host"))) + "outputs: {dsn: '${values.configmap.app.data.dsn}'}")
		facade := s.readyFacade("web", "{}")

		Expect(s.configMap("app").value("data.dsn")).To(Equal("db://me:" + fetched + "@host"))
		Expect(facade.value("status.dsn")).To(Equal("db://me:[redacted]@host"))
		written := facade.yaml() + s.plan("web").yaml()
		for _, value := range []string{fetched, rendered} {
			Expect(written).NotTo(ContainSubstring(value))
			Expect(written).NotTo(ContainSubstring(base64.StdEncoding.EncodeToString([]byte(value))))
		}
		Expect(s.plan("web").value("spec.stages.use.manifest")).NotTo(ContainSubstring("5432"))
	})

	Describe("as outputs", func() {
		It("keep their type, and their last value while their stage is not reached", func() {
			s.apply(configMap("source", "host: one"))
			s.compose(stages(getter("db", "ConfigMap", "source", ".data.host"), stage("use", configMap("app", "host: {{ values.db.value }}"))) + `
outputs:
  url: https://${values.configmap.app.data.host}
  count: ${facade.spec.count}
  nested: {hosts: ["${values.db.value}"]}`)
			facade := s.readyFacade("web", "count: 9007199254740993")
			Expect(facade.value("status")).To(SatisfyAll(
				HaveKeyWithValue("url", "https://one"), HaveKeyWithValue("count", int64(9007199254740993)),
				HaveKeyWithValue("nested", map[string]any{"hosts": []any{"one"}})))

			s.configMap("source").delete()
			s.facade("web", "count: 2")
			Eventually(facade.ready).Should(say("EvaluateStatusWait"))
			Expect(facade.value("status")).To(SatisfyAll(HaveKeyWithValue("url", "https://one"), HaveKeyWithValue("count", int64(2))))
		})

		It("leave the status when they leave the Composition", func() {
			s.compose(stages(stage("only", configMap("a"))) + "outputs: {old: one}")
			facade := s.readyFacade("web", "{}")
			s.compose(stages(stage("only", configMap("a"))) + "outputs: {new: two}")
			Eventually(facade.field("status")).Should(SatisfyAll(HaveKey("new"), Not(HaveKey("old"))))
		})

		It("hold Ready back until they have a value", func() {
			s.compose(stages(stage("only", configMap("a"))) + "outputs: {late: '${values.configmap.a.data.late}'}")
			facade := s.facade("web", "{}")
			Eventually(facade.ready).Should(say("EvaluateStatusWait", `output "late"`, "values.configmap.a.data"))

			s.configMap("a").patch("data: {late: here}")
			facade.waitUntilReady()
			Expect(facade.value("status.late")).To(Equal("here"))
		})

		It("are reported if they do not fit the declared status", func() {
			s.compose(stages(stage("only", configMap("a"))) + "schema: {kind: $KIND, status: {port: integer}}\noutputs: {port: eighty}")
			Eventually(s.facade("web", "{}").ready).Should(say("EvaluateStatusFailed", `output "port"`, "integer"))
		})
	})
})
