package apply_test

import (
	"testing"

	"github.com/segue-project/segue/composition/internal/plan"
)

func TestForgetAbsent(t *testing.T) {
	for name, test := range map[string]struct {
		arrange     func(*fixture)
		stays, seen bool
	}{
		"an object that was never created": {arrange: func(*fixture) {}},
		"someone else's":                   {arrange: func(f *fixture) { f.create("admin", configMap("a: theirs")) }},
		"one that cannot be read":          {arrange: func(f *fixture) { f.forbid("get", "list") }, stays: true},
		"a child that the cache lacks": {stays: true, seen: true, arrange: func(f *fixture) {
			f.given(configMap("a: one"))
			f.cluster.FreezeCache()
			f.cluster.InvalidateChild(f.render(configMap("")).Kind, settings)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			test.arrange(f)
			f.set.Inventory.Add(plan.Entry{Ref: settings, Version: "v1", Stage: stage})
			f.log = nil
			f.set.ForgetAbsent(t.Context(), f.entries())
			expect(t, "the entry stays", len(f.entries()) == 1, test.stays)
			expect(t, "it has a UID", f.set.Inventory.Entry(settings).UID != "", test.seen)
			expect(t, "writes", f.writes(), "")
		})
	}
}
