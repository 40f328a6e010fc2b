package compiler_test

import (
	"encoding/json"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/diag"
)

func TestAncestors(t *testing.T) {
	g := NewWithT(t)
	program, validation := compile(t, `expanders: [{name: a}, {name: b, dependsOn: []}, {name: c, dependsOn: [b]},
		{name: d, dependsOn: [c, c]}, {name: e}, {name: f, dependsOn: []}, {name: g, dependsOn: [e]}]`, false)
	g.Expect(validation.Errors()).To(BeEmpty())
	var ancestors []string
	for _, stage := range program.Stages {
		ancestors = append(ancestors, strings.Join(stage.Ancestors, ""))
	}
	g.Expect(ancestors).To(Equal([]string{"", "", "b", "bc", "abcd", "", "abcde"}))
}

func TestErrorsOfTheGraph(t *testing.T) {
	const getter = `{name: lookup, type: getter, template: "valuesFrom: [{name: db, resourceRef: {kind: Service}}]"}`
	for stages, want := range map[string]struct {
		code          diag.Code
		path, message string
	}{
		`{name: cache}, {name: s, dependsOn: [cahce]}`: {diag.InvalidDependsOn, "expanders[1].dependsOn[0]", `there is no stage "cahce" (did you mean cache?)`},
		`{name: cache}, {name: s, dependsOn: [other]}`: {diag.InvalidDependsOn, "expanders[1].dependsOn[0]", "name one of cache"},
		`{name: s, dependsOn: [other]}`:                {diag.InvalidDependsOn, "expanders[0].dependsOn[0]", "write []"},
		`{name: s, dependsOn: [cache]}, {name: cache}`: {diag.InvalidDependsOn, "expanders[0].dependsOn[0]", "comes later: move it above this stage"},
		`{name: s, dependsOn: [s]}`:                    {diag.InvalidDependsOn, "expanders[0].dependsOn[0]", "cannot depend on itself"},
		`{name: s, timeout: ten minutes}`:              {diag.InvalidTimeout, "expanders[0].timeout", "write one such as 90s"},
		`{name: s, timeout: "600"}`:                    {diag.InvalidTimeout, "expanders[0].timeout", "write one such as 90s"},
		`{name: s, timeout: 0s}`:                       {diag.InvalidTimeout, "expanders[0].timeout", "above zero"},

		`{name: a}, {name: s, dependsOn: [], template: "{{ stages.a[0].kind }}"}`: {diag.MissingDependsOn, "expanders[1].dependsOn", "add a to its dependsOn"},
		`{name: a}, {name: s, dependsOn: [], when: "size(stages.a) > 0"}`:         {diag.MissingDependsOn, "expanders[1].dependsOn", "it reads stages.a"},
		getter + `, {name: s, dependsOn: [], template: "{{ values.db.host }}"}`:   {diag.MissingDependsOn, "expanders[1].dependsOn", "add lookup to its dependsOn"},
	} {
		t.Run(stages, func(t *testing.T) {
			g := NewWithT(t)
			program, validation := compile(t, "expanders: ["+stages+"]", false)
			g.Expect(program).To(BeNil())
			g.Expect(validation.Diagnostics).To(HaveLen(1))
			problem := validation.Diagnostics[0]
			g.Expect([]any{problem.Stage, problem.Code, strings.TrimPrefix(problem.Path.String(), ".")}).To(Equal([]any{"s", want.code, want.path}))
			g.Expect(problem.Message).To(ContainSubstring(want.message))
		})
	}
}

func TestAnEmptyDependsOnSurvivesSerialisation(t *testing.T) {
	g := NewWithT(t)
	for _, text := range []string{`{"name":"s"}`, `{"name":"s","dependsOn":[]}`} {
		var stage, converted v1alpha1.Stage
		g.Expect(json.Unmarshal([]byte(text), &stage)).To(Succeed())
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(stage.DeepCopy())
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(runtime.DefaultUnstructuredConverter.FromUnstructured(content, &converted)).To(Succeed())
		g.Expect(json.Marshal(converted)).To(MatchJSON(text))
	}
}
