package crdschema

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/segue-project/segue/composition/internal/diag"
)

func withPrevious(current, previous, conversions string) string {
	return "apiVersion: v2, " + current + ", previousVersions: [{name: v1, " + previous + ", conversions: [" + conversions + "]}]"
}

func TestConversionsThatAreRefused(t *testing.T) {
	for _, test := range []struct{ current, previous, conversions, at, message string }{
		{"{b: string}", "{a: string}", "", "conversions", "spec.a of v1 is removed in v2, and has no conversion"},
		{"{a: string}", "{a: string}, status: {url: string}", "", "conversions", "status.url of v1 is removed in v2"},
		{"{a: integer}", "{a: string}", "", "conversions", "spec.a of v1 changes from string to integer"},
		{"{c: string}", "{a: {b: string, d: string}}", "{from: spec.a.b, to: spec.c}", "conversions", "spec.a of v1 is removed"},
		{"{b: integer}", "{a: string}", "{from: spec.a, to: spec.b}", "conversions", "give its conversion up and down"},
		{"{b: string}", "{a: string, b: string}", "{from: spec.a, to: spec.b}", "conversions", "spec.b of v1 is overwritten"},
		{"{b: string}", "{a: string}", "{from: spec.x, to: spec.b}", "conversions[0].from", "v1 has no field spec.x"},
		{"{b: string}", "{a: string}", "{from: spec.a, to: spec.x}", "conversions[0].to", "v2 has no field spec.x"},
		{"{b: string}", "{a: string}", "{from: spec.a}", "conversions[0].to", "write drop: true"},
		{"{b: string}", "{a: string}", "{from: spec.a, to: spec.b, drop: true}", "conversions[0].drop", "has no to"},
		{"{b: string}", "{a: string}", "{from: metadata.name, to: spec.b}", "conversions[0].from", "not a field of the spec"},
		{"{b: string}", "{a: string}", "{from: 'spec.a[*].c', to: spec.b}", "conversions[0].from", "self.map"},
		{"{b: string}", "{a: string}", "{from: spec.a, to: status.b}", "conversions[0].to", "cannot leave the spec"},
		{"{b: string}", "{a: string}", "{from: spec.a, to: spec.b, up: 'self +', down: self}", "conversions[0].up", "syntax error"},
		{"{b: string}", "{a: string}", "{from: spec.a, to: spec.b, up: self}", "conversions[0].down", "gives spec.a back"},
		{"{b: string}", "{a: string}", "{from: spec.a, to: spec.b, up: size(self), down: self}", "conversions[0].up", "the type integer, and the schema wants string"},
		{"{b: string}", "{a: string}", "{from: spec.a, to: spec.b, up: self, down: self * 2}", "conversions[0].down", "wrong type"},
		{"{b: {c: string}}", "{a: string}", `{from: spec.a, to: spec.b, up: "{'x': self}", down: self.c}`, "conversions[0].up", "spec.b.x, which is not in the schema"},
		{"{b: {c: string}}", "{a: string}", `{from: spec.a, to: spec.b, up: "{'c': self}", down: self.x}`, "conversions[0].down", "reads self.x"},
		{"{b: string}", "{a: string, c: string}", "{from: spec.a, to: spec.b}, {from: spec.c, to: spec.b}", "conversions[1].up", "sets spec.b of v2 already"},
		{"{b: string}", "{a: text}", "", "spec.a", "the previous version v1: spec.a: unknown type"},
	} {
		t.Run(test.message, func(t *testing.T) {
			_, err := composed(t, withPrevious("spec: "+test.current, "spec: "+test.previous, test.conversions))
			wantError(t, err, test.message)
			NewWithT(t).Expect(diag.PathOf(err).String()).To(Equal("schema.previousVersions[0]." + test.at))
		})
	}
}

func TestScaleFollowsARenameOnly(t *testing.T) {
	g := NewWithT(t)
	const current = "spec: {replicas: integer}, scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}"
	renamed := mustCompose(t, withPrevious(current, "spec: {size: integer}", "{from: spec.size, to: spec.replicas}"))
	g.Expect(CheckCRD(t.Context(), renamed)).To(BeEmpty())
	g.Expect(renamed.Spec.Versions[1].Subresources.Scale.SpecReplicasPath).To(Equal(".spec.size"))
	computed := mustCompose(t, withPrevious(current, "spec: {pairs: integer}", "{from: spec.pairs, to: spec.replicas, up: self * 2, down: self / 2}"))
	g.Expect(computed.Spec.Versions[1].Subresources.Scale).To(BeNil())

	_, err := composed(t, "spec: {replicas: string}, scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}")
	wantError(t, err, "schema.scale.specReplicasPath: the schema has no integer at .spec.replicas")
}
