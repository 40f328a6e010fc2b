package tests

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// foreignCRD is a facade kind that Segue did not make. $STATUS ends its version.
const foreignCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: $PLURAL.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: $KIND, plural: $PLURAL}
  versions:
  - name: v1beta1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, properties: {size: {type: integer}}}
$STATUS`

const foreignFacade = "{apiVersion: example.com/v1beta1, kind: $KIND, metadata: {name: web}, spec: {size: 1}}"

func (s *scenario) crd() object {
	return object{"apiextensions.k8s.io/v1", "CustomResourceDefinition", "", s.plural + ".facade.compositions.google.com"}
}

var _ = Describe("A Composition", func() {
	var s *scenario
	oneStage := stages(stage("only", configMap("a", "from: first")))
	BeforeEach(func() { s = newScenario() })

	It("makes a CRD from its schema, and counts its facades", func() {
		composition := s.compose(stages(stage("only", configMap("{{ facade.metadata.name }}", "share: x{{ 10 // facade.spec.replicas }}"))) + `
schema:
  kind: $KIND
  spec: {image: string | required=true, replicas: integer | default=2}
  validation: [self.replicas <= 20]`)
		Expect(composition.value("status.stages.only.validationStatus")).To(Equal("success"))
		Expect(s.crd().value("spec.names.categories")).To(ConsistOf("facade", "facades"))
		Expect(s.crd().get().GetLabels()).To(HaveKeyWithValue("compositions.google.com/facade", "yes"))

		good := s.readyFacade("good", "image: nginx")
		Expect(good.value("spec.replicas")).To(BeEquivalentTo(2))
		Expect(kube.Patch(ctx, good.empty(), mergePatch("spec: {replicas: 21}"))).To(MatchError(ContainSubstring("self.replicas <= 20")))
		s.facade("bad", "{image: nginx, replicas: 0}")
		Eventually(composition.field("status.facades")).Should(Equal(map[string]any{"total": int64(2), "ready": int64(1), "updated": int64(1), "failed": int64(1)}))
	})

	DescribeTable("reports a bad edit, and touches no live object", func(spec, reason string, parts ...string) {
		composition := s.compose(oneStage)
		facade := s.readyFacade("web", "{}")
		quiet, before := settle(), s.configMap("a").yaml()

		s.submit(spec)
		Eventually(composition.condition("Error")).Should(say(reason, parts...))
		Expect(composition.ready().Status).To(Equal("False"))
		settle()
		onSandbox(func() { Expect(s.requests(quiet)()).To(BeEmpty()) })
		Expect(s.configMap("a").yaml()).To(Equal(before))

		By("serving on from the last valid spec")
		s.configMap("a").delete()
		Eventually(s.configMap("a").field("data.from")).Should(Equal("first"))
		Expect(facade.ready()).To(beTrue())

		s.compose(oneStage)
		Expect(composition.condition("Error")()).To(BeZero())
	},
		Entry("a Jinja syntax error", stages(stage("web", "a: 1\nb: {{ x")), "ValidationFailed", `stage "web"`, "line 3"),
		Entry("a CEL syntax error", stages("- {name: web, type: cel, template: \"resources:\\n- name: a\\n  definition: {a: '${1 +}'}\"}\n"), "ValidationFailed", `stage "web"`, "line 3"),
		Entry("a bad condition", stages(stage("web")+"  when: 1 +\n"), "ValidationFailed", `stage "web": when`),
		Entry("an unknown expander", stages("- {name: web, type: jinja3}\n"), "ValidationFailed", `"jinja3"`, "jinja2"),
		Entry("an unknown version", stages("- {name: web, version: v9}\n"), "ValidationFailed", `"v9"`),
		Entry("a duplicate stage name", stages(stage("web"), stage("web")), "ValidationFailed", `stage "web"`, "expanders[1] has the same name"),
		Entry("a missing configuration", stages("- {name: web, configref: {name: absent}}\n"), "ValidationFailed", `stage "web"`, "Jinja2Configuration composition-system/absent"),
		Entry("a bad readiness rule", stages(stage("web"))+"readiness: [{group: '', kind: Pod, readyIf: 'status.phase =='}]", "ValidationFailed", "readiness[0].readyIf"),
		Entry("an output with a reserved name", stages(stage("web"))+"outputs: {conditions: x}", "ValidationFailed", "outputs.conditions"),
		Entry("an unknown type in the schema", stages(stage("web"))+"schema: {kind: $KIND, spec: {a: {b: strnig}}}", "CreateFacadeCRDFailed", "schema.spec.a.b", "strnig"),
		Entry("a validation rule that does not compile", stages(stage("web"))+"schema: {kind: $KIND, validation: ['self.a >']}", "CreateFacadeCRDFailed", "validation[0]", "Syntax error"),
	)

	It("tells a new facade that it has never been valid", func() {
		s.apply(strings.Replace(foreignCRD, "$STATUS", "          status: {type: object, x-kubernetes-preserve-unknown-fields: true}\n    subresources: {status: {}}", 1))
		s.submit(stages(stage("web", "{{")) + "inputAPIGroup: $PLURAL.example.com")
		facade := s.apply(foreignFacade)
		Eventually(facade.ready).Should(say("CompositionUnavailable", s.plural))

		s.compose(oneStage + "inputAPIGroup: $PLURAL.example.com")
		facade.waitUntilReady()
	})

	It("stays with its revisions while its facades cannot be listed", func() {
		crd := strings.Replace(foreignCRD, "$STATUS", "", 1)
		s.apply(crd)
		composition := s.compose(oneStage + "inputAPIGroup: $PLURAL.example.com")
		facade := s.apply(foreignFacade)
		s.plan("web").waitUntilReady()
		revision := object{segueAPI, "CompositionRevision", "", composition.value("status.currentRevision").(string)}

		s.apply(strings.Replace(crd, "served: true", "served: false", 1))
		Eventually(composition.ready).Should(say("WaitingForCRD"))
		composition.delete()
		Eventually(composition.ready).Should(HaveField("Message", ContainSubstring("serves no version")))
		Expect(revision.exists()).To(BeTrue())

		s.apply(crd)
		Eventually(composition.ready).Should(say("Serving", "1 remain"))
		facade.deleteAndWait()
		Eventually(composition.get).Should(BeNil())
	})

	It("can be deleted although no CRD can have the name that it gives", func() {
		composition := s.submit(oneStage + "inputAPIGroup: $PLURAL.example.com/v1")
		Eventually(composition.condition("Error")).Should(beTrue())
		composition.deleteAndWait()
	})

	It("is refused by the API server if a stage's name cannot be a label", func() {
		composition := s.compose(oneStage)
		for _, name := range []string{strings.Repeat("n", 70), `"a,b"`} {
			Expect(kube.Patch(ctx, composition.empty(), mergePatch("spec: {expanders: [{name: "+name+"}]}"))).To(MatchError(ContainSubstring("spec.expanders[0].name")))
		}
	})

	It("follows the configuration that it refers to", func() {
		composition := s.submit(stages("- {name: only, template: '', configref: {name: page, namespace: $NS}}\n"))
		Eventually(composition.ready).Should(say("ValidationFailed", "does not exist"))
		configure := func(value string) {
			s.apply("apiVersion: " + segueAPI + "\nkind: Jinja2Configuration\nmetadata: {name: page}\nspec:\n  template: |\n" + indent(configMap("a", "from: "+value), 4))
		}

		configure("first")
		s.readyFacade("web", "{}")
		configure("second")
		Eventually(s.configMap("a").field("data.from")).Should(Equal("second"))
	})

	It("serves the CRD of a Facade object once that is there", func() {
		composition := s.submit(oneStage + "inputAPIGroup: $PLURAL.facade.compositions.google.com")
		Eventually(composition.condition("Error")).Should(say("MissingFacadeCRD"))

		kind := s.apply("{apiVersion: " + segueAPI + ", kind: Facade, metadata: {name: api}, spec: {facadeKind: $KIND, simpleSchema: {spec: {size: sting}}}}")
		Eventually(kind.condition("Error")).Should(say("CreateFacadeCRDFailed", "simpleSchema.spec.size"))
		kind.patch("spec: {simpleSchema: {spec: {size: integer}, required: [size]}}")
		kind.waitUntilReady()
		composition.waitUntilReady()
		s.readyFacade("web", "size: 1")
	})

	It("never changes a CRD that Segue did not make", func() {
		crd := s.apply(strings.Replace(foreignCRD, "$STATUS", "", 1))
		composition := s.submit(oneStage + "schema: {group: example.com, apiVersion: v1beta1, kind: $KIND}")
		Eventually(composition.condition("Error")).Should(say("CreateFacadeCRDFailed", "Segue did not make it"))
		Expect(crd.get().GetGeneration()).To(BeEquivalentTo(1))
	})

	DescribeTable("lets the Plan carry the status, and does not loop, if the CRD", sandboxOnly, func(status string) {
		s.apply(strings.Replace(foreignCRD, "$STATUS", status, 1))
		s.compose(oneStage + "inputAPIGroup: $PLURAL.example.com\noutputs: {url: here}")
		s.apply(foreignFacade)
		s.plan("web").waitUntilReady()
		Expect(s.plan("web").value("status.outputs.url")).To(Equal("here"))

		quiet := settle()
		s.configMap("a").patch("metadata: {labels: {wake: up}}")
		Consistently(s.requests(quiet)).Should(BeEmpty())
	},
		Entry("has no status subresource", ""),
		Entry("has no status in its schema", "    subresources: {status: {}}"),
		Entry("drops all of the status", "          status: {type: object}\n    subresources: {status: {}}"),
		Entry("drops some of it", "          status: {type: object, properties: {conditions: {type: array, items: {type: object, properties: {type: {type: string}}}}}}\n    subresources: {status: {}}"),
	)

	It("serves its facades after its deletion until the last is gone, and leaves its CRD", func() {
		composition := s.compose(stages(stage("only", configMap("a", "v: v{{ facade.spec.v }}"))))
		facade := s.readyFacade("web", "v: 1")
		composition.delete()
		onSandbox(controller.restart)

		s.readyFacade("web", "v: 2")
		Expect(s.configMap("a").value("data.v")).To(Equal("v2"))
		Eventually(composition.ready).Should(say("Serving", "1 remain"))

		facade.deleteAndWait()
		Eventually(composition.get).Should(BeNil())
		Expect(s.crd().deleting()).To(BeFalse())
	})

	It("is refused while another serves its kind, and then takes over", func() {
		first := s.compose(oneStage)
		facade := s.readyFacade("web", "{}")
		rival := func() object {
			return s.apply("apiVersion: " + segueAPI + "\nkind: Composition\nmetadata: {name: a-$PLURAL}\nspec:\n  schema: {kind: $KIND}\n" +
				indent(stages(stage("only", configMap("a", "from: second"))), 2))
		}

		second := rival()
		Eventually(second.condition("Error")).Should(say("DuplicateForGVK", first.name))
		second.deleteAndWait()
		rival()
		onSandbox(controller.restart)
		Eventually(second.condition("Error")).Should(say("DuplicateForGVK"))
		s.configMap("a").delete()
		Eventually(s.configMap("a").field("data.from")).Should(Equal("first"))

		facade.deleteAndWait()
		first.deleteAndWait()
		second.waitUntilReady()
		s.readyFacade("web", "{}")
		Expect(s.configMap("a").value("data.from")).To(Equal("second"))
	})
})
