package tests

import (
	"encoding/base64"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

const injectedBinding = `"x\n---\napiVersion: rbac.authorization.k8s.io/v1\nkind: RoleBinding\nmetadata: {name: mine}\nroleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: admin}"`

func typedStage(expander, template string) string {
	return "- name: only\n  type: " + expander + "\n  template: |\n" + indent(template, 4) + "\n"
}

func chartOf(template string) string {
	return "chart: {apiVersion: v2, name: c, version: 0.1.0}\ntemplates:\n- name: c.yaml\n  template: |\n" + indent(template, 4)
}

var _ = Describe("A facade's string", func() {
	DescribeTable("adds no object and no key", func(expander, printed, quoted string, wrap func(string) string) {
		s := newScenario()
		s.compose(stages(typedStage(expander, wrap(configMap("c", `quoted: "`+strings.Replace(printed, "text", "quoted", 1)+`"`, "safe: "+quoted, "plain: "+printed)))))
		s.readyFacade("web", `{text: a, quoted: b, safe: `+injectedBinding+`}`)
		child := s.configMap("c")
		Expect(child.value("data.safe")).To(HavePrefix("x\n---\n"))
		before := child.yaml()

		Eventually(s.facade("web", "{text: "+injectedBinding+", quoted: b, safe: c}").ready).Should(say("EvaluateStatusFailed", "facade.spec.text", "tojson"))
		Eventually(s.facade("web", `{text: a, quoted: "b\"\n  extra: \"key", safe: c}`).ready).Should(say("EvaluateStatusFailed", "facade.spec.quoted"))
		Expect(s.child("rbac.authorization.k8s.io/v1", "RoleBinding", "mine").exists()).To(BeFalse())
		Expect(child.yaml()).To(Equal(before))
	},
		Entry("in Jinja", "jinja2", "{{ facade.spec.text }}", "{{ facade.spec.safe | tojson }}", func(text string) string { return text }),
		Entry("in a Go template", "gotemplate", "{{ .facade.spec.text }}", "{{ .facade.spec.safe | quote }}", func(text string) string { return text }),
		Entry("in a chart", "helm", "{{ .Values.facade.spec.text }}", "{{ .Values.facade.spec.safe | toJson }}", chartOf),
	)

	DescribeTable("is named when it would shape a chart's text", func(setting, text string) {
		s := newScenario()
		s.compose(stages(typedStage("helm", setting+chartOf(configMap("c", "plain: {{ .Values.facade.spec.text }}")))))
		Eventually(s.facade("web", "text: "+text).ready).Should(say("EvaluateStatusFailed", "facade.spec.text", "tojson"))
		Expect(s.configMap("c").exists()).To(BeFalse())
	},
		Entry("that is written again", "annotate: [{kind: ConfigMap, annotations: {a: b}}]\n", `"a #q\n  ? extra #q\n  : &z key"`),
		Entry("into something that is not YAML", "", `"a: b"`),
	)

	It("may shape the YAML of a stage that trusts it", func() {
		s := newScenario()
		s.compose(stages(stage("only", configMap("c", "{{ facade.spec.text }}")) + "  trustInput: true\n"))
		s.readyFacade("web", `text: "a: b"`)
		Expect(s.configMap("c").value("data.a")).To(Equal("b"))
	})

	It("keeps an emoji through tojson", func() {
		s := newScenario()
		s.compose(stages(stage("only", configMap("c", "v: {{ facade.spec.text | tojson }}"))))
		s.readyFacade("web", `text: "\U0001F680"`)
		Expect(s.configMap("c").value("data.v")).To(Equal("\U0001F680"))
	})
})

var _ = Describe("A Secret's value", func() {
	shown := func(s *scenario, facade object) string {
		settle()
		text := s.plan(facade.name).yaml() + facade.ready().Message + strings.Join(facade.events()(), "\n")
		onSandbox(func() { text += controller.output() })
		return text
	}

	It("that is copied into a Job and quoted by the server is shown nowhere", func() {
		const value = "Not_A Name-4711"
		s := newScenario()
		s.apply("{apiVersion: v1, kind: Secret, metadata: {name: source}, stringData: {k: " + value + "}}")
		s.compose(stages(getter("db", "Secret", "source", ".data.k"),
			stage("migrate", strings.Replace(job("migrate", "succeed"), "name: main", "name: {{ values.db.value | b64decode | tojson }}", 1))))
		facade := s.facade("web", "{}")
		facade.patch("metadata: {annotations: {composition-expander-debug-logs: 'true'}}")
		Eventually(facade.ready).Should(say("FailedApplyingManifests", "[redacted]"))
		Expect(shown(s, facade)).NotTo(SatisfyAny(ContainSubstring(value), ContainSubstring(base64.StdEncoding.EncodeToString([]byte(value)))))
	})

	DescribeTable("that a template's error alters is shown nowhere", func(expander, template, value string) {
		s := newScenario()
		s.apply("{apiVersion: v1, kind: Secret, metadata: {name: source}, stringData: {k: " + value + "}}")
		s.compose(stages(getter("db", "Secret", "source", ".data.k"), typedStage(expander, template)))
		facade := s.facade("web", "{}")
		Eventually(facade.ready).Should(say("EvaluateStatusFailed", "[redacted]"))
		Expect(shown(s, facade)).NotTo(ContainSubstring("hunter22"))
	},
		Entry("to one line", "helm", chartOf("{{ fail (b64dec .Values.fetched.db.value) }}"), `"hunter22\n  and more"`),
		Entry("to a part", "gotemplate", "{{ urlParse (b64dec .values.db.value) }}", `"postgres://app:hunter22/db"`),
		Entry("to its start", "jinja2", "{{ {}.pop(values.db.value | b64decode) }}", strings.Repeat("hunter22", 10)),
	)

	It("that an output's error quotes in part is shown nowhere", func() {
		s := newScenario()
		s.apply("{apiVersion: v1, kind: Secret, metadata: {name: source}, stringData: {k: " + strings.Repeat("hunter22", 3) + "}}")
		s.compose(stages(getter("db", "Secret", "source", ".data.k")) + `outputs: {when: "${timestamp(string(base64.decode(values.db.value)).substring(1))}"}`)
		facade := s.facade("web", "{}")
		Eventually(facade.ready).Should(say("EvaluateStatusFailed", "[redacted]"))
		Expect(shown(s, facade)).NotTo(ContainSubstring("hunter22"))
	})

	It("is hidden in an earlier stage's text too, with no loop of writes", sandboxOnly, func() {
		s := newScenario()
		s.compose(stages(stage("first", configMap("c", "v: {{ facade.spec.v }}")),
			stage("second", "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {k: {{ facade.spec.v }} }}")))
		facade := s.readyFacade("web", "v: open-sesame")
		Expect(shown(s, facade)).NotTo(ContainSubstring("open-sesame"))
		since := markAudit()
		controller.restart()
		settle()
		Expect(only(s.requests(since)(), request.writes)).To(BeEmpty())
	})

	DescribeTable("from password() is made once, usable by later stages, and shown nowhere", func(expander, template string) {
		s := newScenario()
		s.compose(stages(typedStage(expander, template),
			stage("user", configMap("user", "v: '{{ values.secret.login.data.password | b64decode }}'"))) +
			"outputs: {leak: '${values.configmap.user.data.v}'}")
		facade := s.readyFacade("web", "{}")
		password, _ := s.configMap("user").value("data.v").(string)
		Expect(password).To(MatchRegexp(`^[A-Za-z0-9]{24}$`))

		onSandbox(controller.restart)
		s.readyFacade("web", "edited: true")
		Expect(s.configMap("user").value("data.v")).To(Equal(password))
		Expect(shown(s, facade) + facade.yaml()).NotTo(ContainSubstring(password))

		s.child("v1", "Secret", "login").delete()
		Eventually(s.configMap("user").field("data.v")).ShouldNot(Equal(password))
		Eventually(facade.events()).Should(ContainElement(ContainSubstring("created again")))
	},
		Entry("in Jinja", "jinja2", generatedSecret("{{ password(24) }}")),
		Entry("in a Go template", "gotemplate", generatedSecret("{{ password 24 }}")),
		Entry("in CEL", "cel", "resources: [{name: login, definition: "+generatedSecret("${password(24)}")+"}]"),
	)

	It("from password() stays hidden when its object is no Secret", func() {
		s := newScenario()
		s.compose(stages(stage("first", annotated(configMap("first", "url: 'db://me:{{ password(16) }}@host'"), "compositions.google.com/apply: once")),
			stage("second", configMap("second", "v: '{{ values.configmap.first.data.url[8:24] }}'"))))
		s.readyFacade("web", "{}")
		onSandbox(controller.restart)
		facade := s.readyFacade("web", "edited: true")
		Expect(shown(s, facade)).NotTo(ContainSubstring(s.configMap("second").value("data.v").(string)))
	})
})

func generatedSecret(password string) string {
	return "{apiVersion: v1, kind: Secret, metadata: {name: login, annotations: {compositions.google.com/apply: once}}, stringData: {password: '" + password + "'}}"
}
