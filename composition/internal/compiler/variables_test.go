package compiler_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/segue-project/segue/expanders"
)

const someVariables = `variables: [
	{name: name, expression: facade.metadata.name},
	{name: broken, expression: facade.spec.image},
	{name: absent, expression: "facade.spec.?image"},
	{name: long, expression: "variables.name + '-' + string(has(variables.absent))"}], `

var facadeWithoutImage = expanders.Input{Facade: map[string]any{"metadata": map[string]any{"name": "web"}, "spec": map[string]any{}}}

func TestAStageGetsTheVariablesThatItReadsAndNoOthers(t *testing.T) {
	const chart = `chart: {apiVersion: v2, name: c, version: 1.0.0}, templates: [{name: a.yaml, template: "{apiVersion: v1, kind: A, name: %s }"}]`
	for name, tc := range map[string]struct{ expander, template string }{
		"Jinja":             {"jinja2", "{{ variables.NAME }}"},
		"a Go template":     {"gotemplate", "{{ .variables.NAME }}"},
		"CEL":               {"cel", "resources: [{name: r, definition: {name: '${variables.NAME}'}}]"},
		"a chart's values":  {"helm", "{values: {a: '${variables.NAME}'}, " + fmt.Sprintf(chart, "{{ .Values.a }}") + "}"},
		"a chart with none": {"helm", "{" + fmt.Sprintf(chart, "{{ .Values.variables.NAME }}") + "}"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			stage := func(variable string) string {
				return fmt.Sprintf("expanders: [{name: a, type: %s, template: %q}]", tc.expander, strings.Replace(tc.template, "NAME", variable, 1))
			}
			evaluate := func(variable string) (string, error) {
				program, validation := compile(t, someVariables+stage(variable), false)
				g.Expect(validation.Diagnostics).To(BeEmpty())
				result, err := program.Stages[0].Evaluate(t.Context(), facadeWithoutImage)
				return string(result.Manifests), err
			}
			g.Expect(evaluate("long")).To(ContainSubstring("web-false"))
			_, err := evaluate("broken")
			g.Expect(err).To(MatchError("variables.broken: facade.spec.image: facade.spec.image is not set"))

			_, validation := compile(t, someVariables+stage("lnog"), false)
			g.Expect(validation.Errors()).To(ConsistOf(MatchRegexp("lnog.*did you mean.*long")))
		})
	}
}

func TestConditionsAndOutputsReadVariables(t *testing.T) {
	g := NewWithT(t)
	program, validation := compile(t, someVariables+`expanders: [{name: a, when: "has(variables.absent)", template: "{{ variables.broken }}"}], outputs: {o: "${variables.long}"}`, false)
	g.Expect(validation.Diagnostics).To(BeEmpty())
	g.Expect(program.Stages[0].Wanted(t.Context(), facadeWithoutImage)).To(BeFalse())
	value, _, err := program.Outputs[0].Evaluate(t.Context(), facadeWithoutImage)
	g.Expect(value, err).To(Equal("web-false"))
	// A field that is read only through a variable must not leave the schema unnoticed.
	g.Expect(program.Stages[0].Paths()).To(ContainElement([]string{"facade", "spec", "image"}))
	g.Expect(program.Stages[0].Paths()).NotTo(ContainElement([]string{"facade", "metadata", "name"}))
}
