package tests

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

// tryFacade creates a facade with these top-level fields, and returns the server's refusal.
func (s *scenario) tryFacade(name, fields string) error {
	GinkgoHelper()
	facade := &unstructured.Unstructured{}
	text := fmt.Sprintf("apiVersion: %s\nkind: $KIND\nmetadata: {name: %s, namespace: $NS}\n%s", facadeAPI, name, fields)
	Expect(yaml.Unmarshal([]byte(s.expand(text)), &facade.Object)).To(Succeed())
	return kube.Create(ctx, facade)
}

// specSchema is the path of the schema of spec's fields in a CRD of Segue's.
const specSchema = "spec.versions[0].schema.openAPIV3Schema.properties.spec.properties"

var _ = Describe("A schema", func() {
	var s *scenario
	oneStage := stages(stage("only", configMap("{{ facade.metadata.name }}", "from: first")))
	BeforeEach(func() { s = newScenario() })

	It("gives the CRD its names, columns and types", func() {
		composition := s.compose(oneStage + `
schema:
  kind: $KIND
  plural: many$PLURAL
  shortNames: [s$PLURAL]
  additionalPrinterColumns: [{name: Ports, type: string, jsonPath: ".spec.ports[*].number"}]
  types:
    Port: {number: integer | required=true, protocol: 'string | default=TCP'}
  spec: {ports: "[]Port"}`)
		crd := s.crd()
		crd.name = "many" + crd.name
		Expect(crd.value("spec.names.shortNames")).To(ConsistOf("s" + s.plural))
		Expect(crd.value("spec.versions[0].additionalPrinterColumns")).To(ContainElement(HaveKeyWithValue("name", "Ports")))
		Expect(s.readyFacade("web", "ports: [{number: 80}]").value("spec.ports[0].protocol")).To(Equal("TCP"))

		for _, plural := range []string{"others", "null"} {
			Expect(kube.Patch(ctx, composition.empty(), mergePatch("spec: {schema: {plural: "+plural+"}}"))).To(MatchError(ContainSubstring("plural is immutable")))
		}
	})

	It("may be written in OpenAPI, but not in both ways", func() {
		composition := s.compose(oneStage + "schema: {kind: $KIND, openAPIV3Schema: {properties: {port: {x-kubernetes-int-or-string: true}}}}")
		s.readyFacade("web", "port: http")
		Expect(s.tryFacade("bad", "spec: {port: true}")).To(MatchError(ContainSubstring("spec.port")))
		Expect(kube.Patch(ctx, composition.empty(), mergePatch("spec: {schema: {spec: {a: string}}}"))).To(MatchError(ContainSubstring("not both")))
	})

	It("reports a type that contains itself", func() {
		composition := s.submit(oneStage + `schema: {kind: $KIND, types: {Tree: {children: "[]Tree"}}, spec: {root: Tree}}`)
		Eventually(composition.ready).Should(say("CreateFacadeCRDFailed", "schema.types.Tree.children", "Tree -> Tree"))
	})

	It("has rules that an absent spec cannot dodge", func() {
		s.compose(oneStage + "schema: {kind: $KIND, spec: {a: string, b: string}, validation: ['has(self.a) || has(self.b)']}")
		Expect(s.tryFacade("none", "")).To(MatchError(ContainSubstring("spec: Required")))
		Expect(s.tryFacade("null", "spec: null")).NotTo(Succeed())
		Expect(s.tryFacade("empty", "spec: {}")).To(MatchError(ContainSubstring("has(self.a) || has(self.b)")))
	})

	It("lets a facade omit a spec whose defaults meet the rules", func() {
		s.compose(oneStage + "schema: {kind: $KIND, spec: {replicas: integer | default=2}, validation: [self.replicas <= 20]}")
		Expect(s.tryFacade("none", "")).To(Succeed())
		Expect(s.child(facadeAPI, s.kind, "none").value("spec.replicas")).To(BeEquivalentTo(2))
	})

	It("holds outputs to the types of its status", func() {
		s.compose(oneStage + `
schema:
  kind: $KIND
  spec: {port: integer}
  status: {port: 'integer | validation="self != 22"', phase: string | default=new}
outputs: {port: "${facade.spec.port}"}`)
		facade := s.readyFacade("web", "port: 80")
		Expect(facade.value("status.port")).To(BeEquivalentTo(80))
		Expect(facade.value("status.phase")).To(Equal("new"))
		s.facade("web", "port: 22")
		Eventually(facade.ready).Should(say("EvaluateStatusFailed", `output "port"`, "status.port"))
	})

	It("cannot change its scope until the CRD is deleted", func() {
		composition := s.compose(oneStage)
		s.submit(oneStage + "schema: {kind: $KIND, scope: Cluster}")
		composition.patch("metadata: {annotations: {compositions.google.com/allow-breaking-changes: schema.scope}}")
		Eventually(composition.ready).Should(say("BreakingChange", "schema.scope", "set it back, or use another kind"))
		facade := s.readyFacade("web", "{}")
		facade.patch("metadata: {finalizers: [compositions.google.com/expander-finalizer, example.com/hold]}")

		s.crd().delete()
		Eventually(composition.ready).Should(say("WaitingForCRD", "being deleted"))
		Eventually(s.configMap("web").exists).Should(BeFalse())
		facade.letGo()
		composition.waitUntilReady()
		Expect(s.crd().value("spec.scope")).To(Equal("Cluster"))
	})
})

// predecessorCRD is labelled as Segue's, and has no owner. $FIELDS are those of its spec.
const predecessorCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: $PLURAL.facade.compositions.google.com
  labels: {compositions.google.com/facade: "yes", team: platform}
  annotations: {example.com/note: kept}
spec:
  group: facade.compositions.google.com
  scope: Namespaced
  names: {kind: $KIND, plural: $PLURAL}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema: &schema
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, properties: $FIELDS}
          status: {type: object, x-kubernetes-preserve-unknown-fields: true}
  - {name: v1alpha1, served: true, storage: false, schema: *schema}
`

var _ = Describe("An edit of a schema", func() {
	var s *scenario
	oneStage := stages(stage("only", configMap("{{ facade.metadata.name }}", "from: first")))
	with := func(fields string) string { return oneStage + "schema: {kind: $KIND, spec: {" + fields + "}}" }
	allow := func(o object, paths string) {
		o.patch(`metadata: {annotations: {compositions.google.com/allow-breaking-changes: "` + paths + `"}}`)
	}
	beyondTheNamespace := func(since mark) []request {
		return only(since.requests(), func(r request) bool {
			return r.resource == "customresourcedefinitions" || r.resource == s.plural && r.verb == "list"
		})
	}
	BeforeEach(func() { s = newScenario() })

	It("is refused while it would drop a field, quietly, until the annotation allows it", sandboxOnly, func() {
		composition := s.compose(with("size: integer, note: string, tag: string"))
		facade := s.readyFacade("web", "{size: 1, note: hello}")

		s.submit(strings.Replace(with("size: integer"), "first", "second", 1))
		Eventually(composition.condition("Error")).Should(say("BreakingChange", `"spec.note,spec.tag"`, "spec.note is removed, which affects "+s.namespace+"/web"))
		quiet := settle()
		s.configMap("web").delete()
		s.readyFacade("web", "{size: 2, note: hello}")
		Eventually(s.configMap("web").field("data.from")).Should(Equal("first"))
		settle()
		Expect(beyondTheNamespace(quiet)).To(BeEmpty())

		allow(composition, "spec.tag")
		Eventually(composition.ready).Should(say("BreakingChange", `"spec.note"`))
		Expect(facade.value("spec.note")).To(Equal("hello"))
		allow(composition, "spec.tag, spec.note")
		Eventually(s.configMap("web").field("data.from")).Should(Equal("second"))
		Expect(s.crd().value(specSchema)).To(HaveLen(1))
	})

	It("goes ahead when the last facade has gone", func() {
		composition := s.compose(with("size: integer"))
		facade := s.readyFacade("web", "{}")
		s.submit(with("size: string"))
		Eventually(composition.ready).Should(say("BreakingChange", "spec.size changes from integer to string"))
		facade.delete()
		composition.waitUntilReady()
		Expect(s.crd().value(specSchema + ".size.type")).To(Equal("string"))
	})

	It("may tighten a rule once every facade meets it", func() {
		composition := s.compose(with("size: integer"))
		s.readyFacade("small", "size: 1")
		s.readyFacade("large", "size: 9")
		s.compose(with("size: integer | maximum=10"))

		s.submit(oneStage + "schema: {kind: $KIND, spec: {size: integer}, validation: ['self.size >']}")
		Eventually(composition.ready).Should(say("CreateFacadeCRDFailed", "Syntax error"))

		s.submit(oneStage + "schema: {kind: $KIND, spec: {size: integer}, validation: [self.size < 5]}")
		Eventually(composition.ready).Should(say("BreakingChange", `"spec"`, "self.size < 5", "/large"))
		Expect(composition.ready().Message).NotTo(ContainSubstring("small"))
		s.facade("large", "size: 4")
		composition.waitUntilReady()
	})

	It("is checked also when it was made while the controller was down", sandboxOnly, func() {
		composition := s.compose(with("size: integer"))
		controller.stop()
		facade := s.facade("web", "size: 1")
		s.submit(with("count: integer"))
		controller.start()
		Eventually(composition.ready).Should(say("BreakingChange", "spec.size"))
		Expect(facade.value("spec.size")).To(BeEquivalentTo(1))
	})

	It("is checked alike on a Facade object", sandboxOnly, func() {
		kind := s.apply("{apiVersion: " + segueAPI + ", kind: Facade, metadata: {name: api}, spec: {facadeKind: $KIND, simpleSchema: {spec: {size: integer, note: string}}}}")
		kind.waitUntilReady()
		facade := s.facade("web", "note: hello")

		kind.patch("spec: {simpleSchema: {required: [size]}}")
		Eventually(kind.ready).Should(say("BreakingChange", "spec.size would be invalid (it is required)", "/web"))
		facade.patch("spec: {size: 1}")
		kind.waitUntilReady()

		kind.patch("spec: {simpleSchema: {spec: {note: null}}}")
		Eventually(kind.ready).Should(say("BreakingChange", `"spec.note"`))
		quiet := settle()
		Consistently(s.requestsAnywhere(quiet)).Should(BeEmpty())
		allow(kind, "spec.note")
		kind.waitUntilReady()
	})

	It("shows a new default to the first render that prints it", sandboxOnly, func() {
		printing := func(line string) string { return stages(stage("only", configMap("{{ facade.metadata.name }}", line))) }
		s.compose(printing("tier: none") + "schema: {kind: $KIND, spec: {size: integer}}")
		names := []string{"a", "b", "c", "d", "e"}
		for _, name := range names {
			s.readyFacade(name, "size: 1")
		}
		before := settle()

		s.compose(printing("tier: is-{{ facade.spec.tier }}") + "schema: {kind: $KIND, spec: {size: integer, tier: string | default=gold}}")
		for _, name := range names {
			Eventually(s.configMap(name).field("data.tier")).Should(Equal("is-gold"))
		}
		Expect(only(s.requests(before)(), func(r request) bool { return r.resource == "configmaps" && r.writes() })).To(HaveLen(len(names)))

		By("reading a new field that is set at once")
		s.compose(printing("tier: is-{{ facade.spec.zone }}") + "schema: {kind: $KIND, spec: {size: integer, tier: string | default=gold, zone: string | default=any}}")
		s.readyFacade("f", "zone: north")
		Expect(s.configMap("f").value("data.tier")).To(Equal("is-north"))
	})

	It("never shows the old program a facade without a removed field", sandboxOnly, func() {
		guarded := func(field string) string {
			return stages(stage("only", when("facade.spec."+field, configMap("{{ facade.metadata.name }}", "a: b")))) +
				"schema: {kind: $KIND, spec: {" + field + ": boolean | default=true}}"
		}
		composition := s.compose(guarded("field0"))
		for _, name := range []string{"a", "b", "c"} {
			s.readyFacade(name, "{}")
		}
		before := markAudit()
		for i := range 5 {
			allow(composition, fmt.Sprint("spec.field", i))
			s.compose(guarded(fmt.Sprint("field", i+1)))
		}
		settle()
		Expect(s.deletions(before)).To(BeEmpty())
	})

	It("changes a default only for the facades that come after it", func() {
		s.compose(with("size: integer"))
		old := s.readyFacade("old", "size: 1")
		// Nothing writes the facade after this, so only the schema gives it a tier.
		s.compose(with("size: integer, tier: string | default=gold"))
		Eventually(old.field("spec.tier")).Should(Equal("gold"))

		s.compose(with("size: integer, tier: string | default=iron"))
		Expect(s.readyFacade("new", "size: 1").value("spec.tier")).To(Equal("iron"))
		Expect(old.value("spec.tier")).To(Equal("gold"))
		Expect(old.ready()).To(beTrue())
	})

	It("takes over the predecessor's CRD, with its labels and versions, if no facade is harmed", func() {
		crd := s.apply(strings.Replace(predecessorCRD, "$FIELDS", "{size: {type: integer}, note: {type: string}}", 1))
		facade := s.facade("web", "{size: 1, note: hello}")
		facade.patchStatus("status: {phase: old, conditions: [{type: Ready, status: 'True'}]}")

		composition := s.submit(with("size: integer"))
		Eventually(composition.ready).Should(say("BreakingChange", "spec.note"))
		Expect(crd.get().GetGeneration()).To(BeEquivalentTo(1))

		s.compose(with("size: integer, note: string"))
		facade.waitUntilReady()
		Expect(facade.value("status.phase")).To(Equal("old"))
		Expect(crd.get().GetLabels()).To(HaveKeyWithValue("team", "platform"))
		Expect(crd.get().GetAnnotations()).To(HaveKeyWithValue("example.com/note", "kept"))
		Expect(crd.value("spec.versions[1]")).To(And(HaveKeyWithValue("name", "v1alpha1"), HaveKeyWithValue("served", true)))
	})

	It("does not let a Composition walk away from its facades unless it says so", sandboxOnly, func() {
		s.widgetCRD()
		composition := s.compose(oneStage)
		s.readyFacade("web", "{}")
		s.compose(oneStage + "inputAPIGroup: " + s.crd().name)

		s.submit(oneStage + "inputAPIGroup: widgets.$NS.example.com")
		Eventually(composition.ready).Should(say("BreakingChange", `"inputAPIGroup"`, s.crd().name, "/web"))
		s.configMap("web").delete()
		Eventually(s.configMap("web").exists).Should(BeTrue())
		controller.restart()
		Consistently(composition.field("status.crd")).Should(Equal(s.crd().name))

		allow(composition, "inputAPIGroup")
		composition.waitUntilReady()
		Expect(composition.value("status.crd")).To(Equal(s.expand("widgets.$NS.example.com")))
		Expect(s.configMap("web").exists()).To(BeTrue())
	})

	It("lets a Composition move to another kind once it has no facades", func() {
		s.widgetCRD()
		composition := s.compose(oneStage)
		facade := s.readyFacade("web", "{}")
		s.submit(oneStage + "inputAPIGroup: widgets.$NS.example.com")
		Eventually(composition.ready).Should(say("BreakingChange"))
		facade.delete()
		composition.waitUntilReady()
	})
})
