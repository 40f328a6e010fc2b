package tests

import (
	"encoding/base64"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/api/v1alpha1"
)

var _ = Describe("segue diff", func() {
	var s *scenario
	BeforeEach(func() { s = newScenario() })
	const name = "{{ facade.metadata.name }}"

	It("groups a fleet, names every delete, and sends a dry run only for what changes", sandboxOnly, func() {
		spec := func(edition, condition, more string) string {
			return stages(stage("main", configMap(name, "image: "+name+":"+edition, more), configMap(name+"-fixed", "a: b"),
				when(condition, configMap(name+"-data", "a: b"))))
		}
		s.compose(spec("1", "facade.spec.data", ""))
		for i := range 6 {
			s.readyFacade(fmt.Sprint("app", i), fmt.Sprintf("{data: %t, size: %d}", i > 3, i))
		}
		settle()
		same := s.diff(diffComposition(spec("1", "facade.spec.data", "")))
		Expect(same.code).To(BeZero())
		Expect(same.stdout).To(Equal("6 facades: 6 are unchanged\n"))

		edit := diffComposition(spec("2", "false", "{% set share = 1 // facade.spec.size %}"))
		run := s.diff(edit)
		Expect(run.code).To(Equal(2))
		Expect(run.stdout).To(HaveSuffix(s.expand(`Deletes and replacements:
  DELETE ConfigMap $NS/app4-data, of $KIND $NS/app4
  DELETE ConfigMap $NS/app5-data, of $KIND $NS/app5

6 facades: 3 update one ConfigMap, 2 would delete one ConfigMap, 1 fails to render
`)))
		Expect(run.stdout).To(And(ContainSubstring("-  image: app1:1\n"), ContainSubstring("+  image: app1:2\n"), Not(ContainSubstring("digest"))))
		Expect(strings.Count(strings.Join(run.requests(), "\n"), "configmaps")).To(Equal(1+5), "one list, and one dry run for each change: %v", run.requests())
		Expect(s.diffJSON(edit).Groups).To(HaveLen(3))
		Expect(s.diff(edit, "-o", "markdown").stdout).To(And(HavePrefix("### 6 facades"), ContainSubstring("```diff")))
		Expect(s.configMap("app4-data").exists()).To(BeTrue())
	})

	It("counts apart the facades that would not move, and refuses a reused version", func() {
		spec := func(version, value string) string {
			return "\nversion: " + version + stages(stage("main", configMap(name, "a: "+value)))
		}
		s.compose(spec("1.0.0", "old"))
		revision := s.readyFacade("free", "{}").value("status.composition.installedRevision")
		for facade, annotation := range map[string]string{"pinned": fmt.Sprint("revision: ", revision), "bound": `version: "~1.0"`, "loose": `version: ">=1"`, "paused": `paused: "true"`} {
			s.readyFacade(facade, "{}").patch("metadata: {annotations: {compositions.google.com/" + annotation + "}}")
		}
		reused := s.diff(diffComposition(spec("1.0.0", "new")))
		Expect(reused.code).To(Equal(2))
		Expect(reused.stdout).To(ContainSubstring("VersionReused"))
		Expect(s.diffAndApply(diffComposition(spec("2.0.0", "new"))).Summary).To(Equal(
			"5 facades: 2 update one ConfigMap, 1 is held by a version constraint, 1 is paused, 1 is pinned to a revision"))
	})

	It("follows a configuration, a Context and a facade at once", func() {
		configuration := func(word string) string {
			return fmt.Sprintf("{apiVersion: %s, kind: Jinja2Configuration, metadata: {name: main}, spec: {template: %q}}\n", segueAPI,
				configMap(name, "word: "+word, "project: {{ context.spec.project }}", "size: s{{ facade.spec.size | default(0) }}"))
		}
		context := func(project string) string {
			return "---\n{apiVersion: " + segueAPI + ", kind: Context, metadata: {name: context}, spec: {project: " + project + "}}\n"
		}
		s.apply(configuration("one") + context("red"))
		s.compose("\nexpanders: [{name: main, configref: {name: main, namespace: $NS}}]")
		s.readyFacade("shop", "size: 1")
		Expect(s.diffAndApply(configuration("two")).Facades[0].Changes[0].Fields).To(ConsistOf("data.word"))
		Expect(s.diffAndApply(context("blue")).Facades[0].Changes[0].Fields).To(ConsistOf("data.project"))
		predicted := s.diffAndApply(configuration("three") + context("green") + diffFacade("shop", "{other: 1}") + diffFacade("new", "{}"))
		Expect(predicted.actions()).To(ConsistOf("create ConfigMap new", "update ConfigMap shop"))

		stray := s.diff(configuration("four"), "-n", "default")
		Expect(stray.code).To(Equal(2))
		Expect(stray.stderr).To(ContainSubstring("Jinja2Configuration default/main is ignored, since no Composition refers to it"))
	})

	It("ignores other objects, whatever is wrong with them", func() {
		s.compose(stages(stage("main", configMap(name, "a: b"))))
		s.readyFacade("shop", "size: 1")
		others := s.diff(diffFacade("new", "{}") + `
---
{apiVersion: batch/v1, kind: Job, metadata: {generateName: migrate-}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: twice}, data: {a: b}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: twice}, data: {a: c}}
`)
		Expect(others.code).To(Equal(1), others.stderr)
		Expect(others.stderr).To(And(ContainSubstring("the Job is ignored"), ContainSubstring("the ConfigMap is ignored")))

		for files, message := range map[string]string{
			diffFacade("new", "{}") + diffFacade("new", "{size: 2}"):              "is also at",
			strings.Replace(diffFacade("new", "{}"), "name:", "generateName:", 1): "no metadata.name",
		} {
			refused := s.diff(diffFacade("other", "{}") + files)
			Expect(refused.code).To(Equal(2))
			Expect(refused.stderr).To(ContainSubstring(message))
		}
	})

	It("asks the cluster about a kind that an expander has added to Segue's group", func() {
		s.compose(stages(stage("main", configMap(name, "a: b"))))
		s.readyFacade("shop", "size: 1")
		files := diffFacade("new", "{}") + "\n---\n{apiVersion: " + segueAPI + ", kind: $KINDSetting, metadata: {name: main}}\n"
		Expect(s.diff(files).stderr).To(ContainSubstring("there is no kind"))
		crd := s.apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: $NS.composition.google.com},
  spec: {group: composition.google.com, scope: Namespaced, names: {kind: $KINDSetting, plural: $NS},
    versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`)
		DeferCleanup(crd.deleteAndWait)
		Eventually(func() string { return s.diff(files).stderr }).Should(ContainSubstring("is ignored, since no Composition refers to it"))
	})

	It("gives live facades a new default, and says what would be refused", func() {
		spec := func(fields, data string) string {
			return "\nschema: {kind: $KIND, spec: {" + fields + "}}" + stages(stage("main", configMap(name, data)))
		}
		s.compose(spec("size: integer", "a: b"))
		s.readyFacade("shop", "size: 1")
		for files, message := range map[string]string{
			diffComposition(spec("size: string", "a: b")):                       "BreakingChange",
			diffComposition(spec("size: integer", "a: {{ facade.spec.sise }}")): "did you mean spec.size",
			diffFacade("shop", "{size: many}"):                                  "spec.size",
			diffFacade("other", "{sise: 1}"):                                    "spec.sise",
		} {
			run := s.diff(files)
			Expect(run.code).To(Equal(2))
			Expect(run.stdout).To(And(ContainSubstring(message), HaveSuffix("1 edit would be refused\n")))
		}
		predicted := s.diffAndApply(diffComposition(spec(`size: integer, tier: string | default=gold`, "a: {{ facade.spec.tier }}")))
		Expect(predicted.Facades[0].Changes[0].Diff).To(ContainSubstring("+  a: gold"))
	})

	It("shows what a schema's edit does to a pinned facade", func() {
		spec := func(fields string) string {
			return "\nschema: {kind: $KIND, spec: {" + fields + "}}" + stages(stage("main", configMap(name, "all: {{ facade.spec | tojson | quote }}")))
		}
		s.compose(spec("size: integer"))
		facade := s.readyFacade("shop", "size: 1")
		facade.annotate("revision", s.currentRevision())
		Expect(s.diffAndApply(diffComposition(spec("size: integer, tier: string | default=gold"))).Summary).To(Equal("1 facade: 1 updates one ConfigMap and is pinned to a revision"))

		run := s.diff(diffEdit(diffComposition(spec("tier: string | default=gold")), "name: $PLURAL", "name: $PLURAL, annotations: {"+v1alpha1.AnnotationAllowBreakingChanges+": spec.size}"))
		Expect(run.code).To(Equal(2))
		Expect(run.stdout).To(ContainSubstring("the schema no longer has its field spec.size"))
	})

	It("goes by the rules for once, shared, keep, ignored fields, finished Jobs and moves", func() {
		const p = "compositions.google.com/"
		expiring := strings.Replace(job("run", "succeed"), "spec:\n", "spec:\n  ttlSecondsAfterFinished: 0\n", 1)
		objects := func(value string) []string {
			return []string{
				annotated(configMap("once", "a: "+value), p+"apply: once"), annotated(configMap("shared", "a: "+value), p+"apply: shared"),
				annotated(configMap("ignoring", "a: "+value, "b: "+value), p+"ignore-fields: data.a"), expiring,
			}
		}
		s.compose(stages(stage("first", append(objects("old"), annotated(configMap("kept", "a: b"), p+"on-delete: keep"), configMap("moved", "a: b"))...)))
		s.readyFacade("shop", "{}")
		Eventually(s.child("batch/v1", "Job", "run").get).Should(BeNil())
		predicted := s.diffAndApply(diffComposition(stages(stage("first", objects("new")...), stage("second", configMap("moved", "a: b")))))
		Expect(predicted.actions()).To(ConsistOf("update ConfigMap ignoring", "release ConfigMap kept"))
	})

	It("reports conflicts and refused applies, and what an adoption removes", func() {
		s.compose(stages(stage("main", configMap(name, "a: b"))))
		s.readyFacade("one", "{}")
		s.readyFacade("two", "{}")
		theirs := decodeObject(configMap("one-extra", "a: old", "gone: soon"))
		theirs.SetNamespace(s.namespace)
		Expect(kube.Create(ctx, theirs, client.FieldOwner("kubectl-client-side-apply"))).To(Succeed())
		with := func(manifest string) string { return stages(stage("main", configMap(name, "a: b"), manifest)) }

		for manifest, message := range map[string]string{
			configMap(name+"-extra", "a: new"): `is managed by "kubectl-client-side-apply"`,
			configMap("single", "a: b"):        "would also be made by",
			configMap(name+"_", "a: b"):        "2 fail to apply",
		} {
			run := s.diff(diffComposition(with(manifest)))
			Expect(run.code).To(Equal(2))
			Expect(run.stdout).To(ContainSubstring(message))
		}
		By("a prune that waits behind the failure")
		Expect(s.diffJSON(diffComposition(stages(stage("main", configMap(name+"_", "a: b"))))).actions()).To(ConsistOf("may delete ConfigMap one", "may delete ConfigMap two"))

		predicted := s.diffAndApply(diffComposition("\nadoption: IfUnowned" + with(configMap(name+"-extra", "a: new"))))
		Expect(predicted.Facades[0].Changes).To(ConsistOf(And(HaveField("Action", "adopt"), HaveField("Fields", ConsistOf("data.a", "data.gone")))))
	})

	It("marks what depends on a status that is still to come", func() {
		s.widgetCRD()
		const status = "values.widget.first.status"
		spec := func(size, more string) string {
			return stages(stage("widget", widget("first")+"\nspec: {size: "+size+"}"),
				stage("use", configMap("address", "a: {{ "+status+".address }}"), when(status+".legacy is defined", configMap("legacy", "a: b"))), more)
		}
		s.compose(spec("1", stage("last", configMap("last", "a: b"))))
		facade := s.facade("shop", "{}")
		Eventually(s.widget("first").exists).Should(BeTrue())
		s.widget("first").patchStatus(`status: {address: here, legacy: "yes", conditions: [{type: Ready, status: "True"}]}`)
		facade.waitUntilReady()

		changed := s.diffJSON(diffComposition(spec("2", stage("last", configMap("last", "a: c")))))
		Expect(changed.actions()).To(ConsistOf("update Widget first", "may update ConfigMap address", "may delete ConfigMap legacy", "update ConfigMap last"))
		Expect(changed.Facades[0].Unknown).To(ConsistOf(HaveField("Message", ContainSubstring("reads the status of Widget"))))

		By("a getter that waits for a new object")
		getter := "- {name: get, type: getter, template: 'valuesFrom: [{name: second, resourceRef: {group: $NS.example.com, kind: Widget, resource: widgets, name: second}, fieldRef: [{path: .status.address, as: address}]}]'}\n"
		waiting := s.diffJSON(diffComposition(spec("1", stage("second", widget("second"))+getter+stage("last", configMap("last", "a: {{ values.second.address }}")))))
		Expect(waiting.actions()).To(ConsistOf("create Widget second", "may delete ConfigMap last"))
	})

	It("predicts objects of a kind that does not exist yet", func() {
		s.compose("\nnamespaceMode: explicit" + stages(stage("main", configMap(name, "a: b"))))
		s.readyFacade("shop", "{}")
		run := s.diff(diffComposition("\nnamespaceMode: explicit" + stages(stage("main", configMap(name, "a: b"), widgetCRD, widget("first")))))
		Expect(run.code).To(Equal(1))
		Expect(run.stdout).To(ContainSubstring(s.expand(`create Widget $NS/first (stage "main"): the server cannot check it yet, since its CRD is about to be applied`)))
	})

	It("names the children that go with a nested facade", func() {
		spec := func(condition string) string {
			return stages(stage("main", configMap(name, "a: b"),
				when("facade.spec.outer and "+condition, "{apiVersion: "+facadeAPI+", kind: $KIND, metadata: {name: inner}, spec: {outer: false}}")))
		}
		s.compose(spec("true"))
		s.readyFacade("outer", "outer: true")
		Expect(s.diffAndApply(diffComposition(spec("false")), facadeAPI+" $KIND").actions()).To(ConsistOf("delete "+s.kind+" inner", "delete ConfigMap inner"))
	})

	It("shows that a Secret's value changes, and never the value", func() {
		s.apply("{apiVersion: v1, kind: Secret, metadata: {name: source}, stringData: {token: fetched-value}}")
		secret := func(value string) string {
			return "{apiVersion: v1, kind: Secret, metadata: {name: own}, stringData: {key: " + value + ", pin: '4711'}}"
		}
		getter := "- {name: get, type: getter, template: 'valuesFrom: [{name: source, resourceRef: {kind: Secret, resource: secrets, name: source}, fieldRef: [{path: .data.token, as: token}]}]'}\n"
		s.compose(stages(getter, stage("main", secret("first-value"), configMap("copy", "url: db://first-value@host", "token: Bearer {{ values.source.token }}"))))
		s.readyFacade("shop", "{}")
		for _, format := range []string{"text", "json", "markdown"} {
			// The new stages no longer fetch what the old side of the diff holds.
			run := s.diff(diffComposition(stages(stage("main", secret("second-value"), configMap("copy", "url: db://second-value@host")))), "-o", format)
			Expect(run.code).To(Equal(1))
			Expect(run.stdout).To(And(ContainSubstring("key: '[redacted] (changed)'"), ContainSubstring("db://[redacted]@host (changed)"), ContainSubstring("Bearer [redacted]")))
			for _, value := range []string{"first-value", "second-value", "fetched-value", "4711"} {
				Expect(run.stdout + run.stderr).NotTo(Or(ContainSubstring(value), ContainSubstring(base64.StdEncoding.EncodeToString([]byte(value)))))
			}
		}
	})

	It("serves a reviewer who has permissions on children in one namespace, and none to edit a Composition", func() {
		s.compose(stages(stage("main", configMap(name, "a: b"))))
		s.readyFacade("shop", "{}")
		s.apply(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS}, rules: [
  {apiGroups: [composition.google.com, facade.compositions.google.com, apiextensions.k8s.io], resources: ["*"], verbs: [get, list]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: $NS},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: $NS}, subjects: [{kind: Group, name: $NS}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: review}, rules: [{apiGroups: [""], resources: [configmaps], verbs: [get, list, patch]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: review},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: review}, subjects: [{kind: Group, name: $NS}]}`)
		settle()
		run := s.diffAs(s.namespace, diffComposition(stages(stage("main", configMap(name, "a: c")))))
		Expect(run.code).To(Equal(1))
		Expect(run.stdout).To(HaveSuffix("1 facade: 1 updates one ConfigMap\n"))
	})

	DescribeTable("fails with code 2 on", func(files, message string, flags ...string) {
		run := s.diff(files, flags...)
		Expect(run.code).To(Equal(2))
		Expect(run.stderr).To(ContainSubstring(message))
	},
		Entry("an unknown format", "", `no output format "xml"`, "-o", "xml"),
		Entry("a misspelt field", diffComposition(stages(stage("main"))+"pasued: true"), "did you mean spec.paused"),
		Entry("files that are not for Segue", configMap("a", "a: b"), "have no Composition, configuration, Context or facade"),
	)
})
