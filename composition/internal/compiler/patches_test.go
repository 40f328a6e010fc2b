package compiler_test

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestAPatchWhoseNameIsEmptyMatchesNothing(t *testing.T) {
	const rendered = "{apiVersion: v1, kind: Secret, metadata: {name: web}}"
	for name, tc := range map[string]struct{ patch, want, problem string }{
		"a name":            {patch: `target: {kind: Secret, name: "${facade.metadata.name}"}`},
		"no name":           {patch: `target: {kind: Secret}`},
		"an absent field":   {patch: `target: {kind: Secret, name: "${facade.spec.?image}"}`, problem: "patches[0] matches nothing, since target.name is empty"},
		"an empty string":   {patch: `target: {kind: Secret, name: "${''}"}`, problem: "patches[0] matches nothing, since target.name is empty"},
		"an optional patch": {patch: `target: {kind: Secret, name: "${facade.spec.?image}"}, optional: true`, want: rendered},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			program, validation := compile(t, `expanders: [{name: a, template: "`+rendered+`", patches: [{drop: true, `+tc.patch+`}]}]`, false)
			g.Expect(validation.Errors()).To(BeEmpty())
			result, err := program.Stages[0].Evaluate(t.Context(), facadeWithoutImage)
			if tc.problem != "" {
				g.Expect(err).To(MatchError(ContainSubstring(tc.problem)))
				return
			}
			g.Expect(result.Manifests, err).To(MatchYAML(tc.want))
		})
	}
}
