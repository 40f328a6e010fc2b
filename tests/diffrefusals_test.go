package tests

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("segue diff agrees with the controller", func() {
	var s *scenario
	BeforeEach(func() { s = newScenario() })

	Describe("about an output", func() {
		It("that does not fit the status schema", func() {
			spec := func(port string, objects ...string) string {
				return stages(stage("main", objects...)) + "schema: {kind: $KIND, status: {port: integer}}\noutputs: {port: " + port + "}"
			}
			s.compose(spec("80", configMap("a")))
			facade := s.readyFacade("shop", "{}")

			By("a new child whose status the output does not read")
			const message = `output "port" does not fit the schema`
			run := s.diff(diffComposition(spec("eighty", configMap("a"), job("run", "succeed"))))
			Expect(run.code).To(Equal(2))
			Expect(run.stdout).To(ContainSubstring(message))

			edit := diffComposition(spec("eighty", configMap("a")))
			Expect(s.diff(edit).code).To(Equal(2))
			s.apply(edit)
			Eventually(facade.ready).Should(say("EvaluateStatusFailed", message))

			By("a failure that the facade has already")
			Eventually(func() int { return s.diff(edit).code }).Should(BeZero())
		})

		It("that fits only once a child has its status", func() {
			s.widgetCRD()
			const schema = "schema: {kind: $KIND, status: {port: integer}}\n"
			s.compose(stages(stage("main", configMap("a"))) + schema)
			facade := s.readyFacade("shop", "{}")

			edit := diffComposition(stages(stage("main", configMap("a"), widget("first"))) + schema +
				`outputs: {port: '${has(values.widget.first.status) ? values.widget.first.status.port : "none"}'}`)
			run := s.diff(edit)
			Expect(run.code).To(Equal(1), run.stdout)
			Expect(run.stdout).To(ContainSubstring(`output "port" does not fit the schema yet`))

			s.apply(edit)
			Eventually(s.widget("first").exists).Should(BeTrue())
			s.widget("first").patchStatus(`status: {port: 80, conditions: [{type: Ready, status: "True"}]}`)
			Eventually(facade.field("status.port")).Should(BeEquivalentTo(80))
			facade.waitUntilReady()
		})
	})

	Describe("about a CRD", func() {
		facadeKind := func(name string) string {
			return "---\n{apiVersion: " + segueAPI + ", kind: Facade, metadata: {name: " + name + "}, spec: {facadeKind: $KIND, simpleSchema: {spec: {size: integer}}}}\n"
		}
		spec := stages(stage("main", configMap("a")))
		expectRefusal := func(files, author string) {
			GinkgoHelper()
			run := s.diff(files)
			Expect(run.code).To(Equal(2))
			Expect(run.stdout).To(And(ContainSubstring("CreateFacadeCRDFailed"), ContainSubstring(s.expand("is defined by "+author))))
		}

		It("that a Facade defines", func() {
			first := s.apply(facadeKind("first"))
			first.waitUntilReady()
			expectRefusal(facadeKind("second"), "Facade $NS/first")
			expectRefusal(diffComposition(spec), "Facade $NS/first")
			composition := s.submit(spec)
			Eventually(composition.ready).Should(say("CreateFacadeCRDFailed", s.expand("is defined by Facade $NS/first")))

			By("a Facade that has gone")
			composition.deleteAndWait()
			first.deleteAndWait()
			Expect(s.diff(diffComposition(spec)).code).To(BeZero())
		})

		It("that a Composition defines", func() {
			s.compose(spec)
			expectRefusal(facadeKind("first"), "Composition $PLURAL")
			Eventually(s.apply(facadeKind("first")).ready).Should(say("CreateFacadeCRDFailed", s.expand("is defined by Composition $PLURAL")))
		})

		It("that two objects of the files define", func() {
			expectRefusal(diffComposition(spec)+facadeKind("first"), "Facade $NS/first")
		})
	})
})
