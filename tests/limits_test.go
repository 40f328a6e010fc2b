package tests

import (
	"fmt"
	"regexp"
	"runtime"
	"strconv"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// peakMemory returns the most memory that a process has held, in MiB.
func (p *process) peakMemory() int {
	GinkgoHelper()
	needSandbox(ownController)
	status := readFile(fmt.Sprintf("/proc/%d/status", p.session.Command.Process.Pid))
	kibibytes, err := strconv.Atoi(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(status)[1])
	Expect(err).NotTo(HaveOccurred())
	return kibibytes >> 10
}

var _ = DescribeTable("Input past a limit is refused by the limit's name, while other facades go on", func(expander, template string, n int, limit string) {
	s := newScenario()
	onSandbox(controller.restart)
	s.compose(stages(typedStage(expander, template)))
	var greedy []object
	for i := range 3 {
		greedy = append(greedy, s.facade(fmt.Sprint("greedy", i), fmt.Sprint("count: ", n)))
	}
	s.readyFacade("modest", "count: 1")
	for _, facade := range greedy {
		Eventually(facade.ready).Should(say("EvaluateStatusFailed", limit))
	}
	if runtime.GOOS == "linux" {
		onSandbox(func() { AddReportEntry("peak MiB", controller.peakMemory()) })
	}
},
	Entry("objects", "jinja2", "{% for i in range(facade.spec.count) %}\n---\n"+configMap("c{{ i }}")+"\n{% endfor %}", 2001, "limit of 2000 objects"),
	Entry("text in Jinja", "jinja2", "{% for i in range(facade.spec.count) %}# {{ 'x' * 1000 }}\n{% endfor %}", 90000, "16 MiB"),
	Entry("text in a Go template", "gotemplate", `# {{ repeat (int .facade.spec.count) "x" }}`, 1<<40, "limit"),
	Entry("time in a Go template", "gotemplate", "{{ range .facade.spec.count }}{{ end }}", 1<<50, "limit of 5s"),
	Entry("time in a chart", "helm", chartOf("{{ range .Values.facade.spec.count }}{{ end }}"), 1<<50, "limit of 5s"),
	Entry("recursion", "jinja2", "{% macro down(n) %}{% if n %}{{ down(n - 1) }}{% endif %}{% endmacro %}{{ down(facade.spec.count) }}", 1000, "200"),
	Entry("CEL cost", "cel", `resources: [{name: c, when: "lists.range(facade.spec.count).all(a, lists.range(facade.spec.count).all(b, b >= 0))", definition: {apiVersion: v1, kind: ConfigMap, metadata: {name: c}}}]`, 20000, "cost"),
	Entry("one document", "jinja2", configMap("c", "v: {{ 'x' * facade.spec.count }}"), 4<<20, "limit of 3 MiB a document"),
	Entry("values in a document", "jinja2", "{% if facade.spec.count > 1 %}a: [{{ 'a,' * facade.spec.count }}]{% endif %}", 1<<20, "limit of 250000"),
	Entry("values in a render", "jinja2", "{% for i in range(facade.spec.count - 1) %}\n---\na: [{{ 'a,' * 240000 }}]\n{% endfor %}", 30, "limit of 500000 values"),
)
