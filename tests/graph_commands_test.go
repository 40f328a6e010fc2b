package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// scheduled adds fields such as dependsOn to what stage has written, each on a line of its own.
func scheduled(stage string, fields ...string) string {
	return strings.Replace(stage, "\n", "\n"+indent(strings.Join(fields, "\n"), 2)+"\n", 1)
}

// graphFile writes a Composition with these stages and one facade to a file, and returns its path.
func graphFile(each ...string) string {
	GinkgoHelper()
	path := filepath.Join(GinkgoT().TempDir(), "graph.yaml")
	names := &scenario{kind: "Graph", plural: "graphs"}
	Expect(os.WriteFile(path, []byte(names.expand(diffComposition(stages(each...))+diffFacade("shop", "{size: 0}"))), 0o644)).To(Succeed())
	return path
}

// placeOf returns "path:line:" for the one line of a file that has a text.
func placeOf(path, text string) string {
	GinkgoHelper()
	content := readFile(path)
	Expect(strings.Count(content, text)).To(Equal(1))
	before, _, _ := strings.Cut(content, text)
	return fmt.Sprintf("%s:%d:", path, strings.Count(before, "\n")+1)
}

var _ = Describe("With stages as a graph,", func() {
	root := func(name string, documents ...string) string {
		return scheduled(stage(name, documents...), "dependsOn: []")
	}
	database, cache := root("database", configMap("database", "a: b")), root("cache", configMap("cache", "a: b"))

	DescribeTable("validate points at the file and line of", func(app, line, message string) {
		path := graphFile(database, cache, app, root("route", configMap("route", "a: b")))
		output := launchCLI(cliCommand(binary, "validate", "-f", path)).exits(1)
		Expect(strings.Split(output, "\n")).To(ContainElement(And(HavePrefix(placeOf(path, line)), ContainSubstring("error:"), ContainSubstring(message))), output)
		Expect(strings.Count(output, "error:")).To(Equal(1), output)
	},
		Entry("an unknown dependsOn", scheduled(stage("app"), "dependsOn:", "- cache", "- databse"), "- databse", "did you mean database"),
		Entry("a later dependsOn", scheduled(stage("app"), "dependsOn:", "- cache", "- route"), "- route", `"route" comes later`),
		Entry("a bad timeout", scheduled(stage("app"), "timeout: 10 minutes"), "timeout:", "is not a duration"),
		Entry("a read of a stage that is no ancestor",
			scheduled(stage("app", configMap("app", "a: {{ stages.cache[0].data.a }}")), "dependsOn: [database]"),
			"dependsOn: [database]", "add cache to its dependsOn"),
		Entry("the stage that reads an object of such a stage, which only a render shows",
			scheduled(stage("app", configMap("app", "a: {{ values.configmap.cache.data.a }}")), "dependsOn: [database]"),
			"- name: app", "add cache to its dependsOn"),
	)

	It("render reports the branch that fails, and prints the other", func() {
		path := graphFile(
			root("database", configMap("database", "a: a{{ 1 // facade.spec.size }}")),
			scheduled(stage("migrate", configMap("migrate", "a: b")), "dependsOn: [database]"),
			cache,
			scheduled(stage("warm", configMap("warm", "a: {{ values.configmap.cache.data.a }}")), "dependsOn: [cache]"),
			stage("app", configMap("app", "a: b")),
		)
		run := launchCLI(cliCommand(binary, "render", "-f", path))
		run.exits(1)
		printed, problems := string(run.Out.Contents()), string(run.Err.Contents())
		Expect(problems).To(And(HavePrefix(placeOf(path, "1 // facade")), ContainSubstring(`stage "database"`)))
		Expect(strings.Count(problems, "error:")+strings.Count(problems, "warning:")).To(Equal(1), problems)
		Expect(printed).To(And(ContainSubstring("stage cache\n"), ContainSubstring("stage warm\n")))
		Expect(strings.Count(printed, "kind: ConfigMap")).To(Equal(2), printed)
	})

	It("rbac sees the branch beside one that cannot be rendered", func() {
		path := graphFile(root("broken", "{{ 1 // 0 }}"), root("account", "{apiVersion: v1, kind: ServiceAccount, metadata: {name: app}}"))
		Expect(launchCLI(cliCommand(binary, "rbac", "-f", path)).exits(0)).To(And(
			ContainSubstring("serviceaccounts"), ContainSubstring(`stage "broken"`), Not(ContainSubstring(`stage "account"`))))
	})

	Describe("diff", func() {
		var s *scenario
		var facade object
		// spec has the branches database-migrate and cache-app. Each stage has a value in the facade.
		spec := stages(
			root("database", widget("database")),
			scheduled(stage("cache", widget("cache"), configMap("tuning", "a: {{ facade.spec.cache | default('old') }}")), "dependsOn: []", "gate: OnChange", "timeout: 1h"),
			scheduled(stage("migrate", configMap("migrate", "a: {{ facade.spec.migrate | default('old') }}")), "dependsOn: [database]"),
			scheduled(stage("app", configMap("app", "a: {{ facade.spec.app | default('old') }}")), "dependsOn: [cache]"),
		)
		dip := func(name string) {
			GinkgoHelper()
			s.widget(name).patchStatus(`status: {conditions: [{type: Ready, status: "False", message: it has crashed}]}`)
			Eventually(facade.field("status.composition.stage")).Should(Equal(name))
		}
		// expectAtOnce checks that diff promises the update of the app alone, and that it happens.
		expectAtOnce := func() {
			GinkgoHelper()
			edit := diffFacade("shop", "{app: new}")
			Expect(s.diffJSON(edit).actions()).To(ConsistOf("update ConfigMap app"))
			run := s.diff(edit)
			Expect(run.code).To(Equal(1))
			Expect(run.stdout).NotTo(Or(ContainSubstring("waits"), ContainSubstring("cannot be known")))
			s.apply(edit)
			Eventually(s.configMap("app").field("data.a")).Should(Equal("new"))
		}
		BeforeEach(func() {
			s = newScenario()
			s.widgetCRD()
			s.compose(spec)
			facade = s.facade("shop", "{}")
			for _, name := range []string{"database", "cache"} {
				Eventually(s.widget(name).exists).Should(BeTrue())
				s.widget(name).patchStatus(readyStatus)
			}
			facade.waitUntilReady()
		})

		It("says that an edit waits only if the unhealthy stage is in its branch", func() {
			dip("database")
			Expect(s.diff(diffFacade("shop", "{migrate: new}")).stdout).To(ContainSubstring(`waits: stage "database"`))
			expectAtOnce()
		})

		It("says that an edit waits for a stage with the gate OnChange only if it changes that stage", func() {
			dip("cache")
			Expect(s.diff(diffFacade("shop", "{cache: new, app: new}")).stdout).To(ContainSubstring(`waits: stage "cache"`))
			expectAtOnce()
		})

		It("shows no child changed by an edit of the edges alone", func() {
			edit := diffEdit(diffEdit(spec, "dependsOn: [cache]", "dependsOn: [migrate, cache]"), "dependsOn: [database]", "dependsOn: []")
			run := s.diff(diffComposition(edit))
			Expect(run.stdout).To(Equal("1 facade: 1 is unchanged\n"))
			Expect(run.code).To(BeZero())

			before, old := s.diffWorld("$NS.example.com/v1 Widget"), s.currentRevision()
			s.compose(edit)
			Eventually(facade.field("status.composition.installedRevision")).ShouldNot(Equal(old))
			Expect(before.changesTo(s.diffWorld("$NS.example.com/v1 Widget"))).To(BeEmpty())
		})
	})
})
