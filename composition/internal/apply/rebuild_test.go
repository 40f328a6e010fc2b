package apply_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/target/memory"
)

func TestRebuild(t *testing.T) {
	const both = "[ConfigMap team/settings Deployment team/web]"
	copyIt := func(f *fixture) { f.swapForCopy(settings) }
	for name, test := range map[string]struct {
		arrange   func(*fixture)
		restored  bool
		want      string
		takenOver bool
	}{
		"finds the children":                {arrange: func(*fixture) {}, want: both},
		"and not another facade's":          {arrange: func(f *fixture) { facadeIn(f.t, f.cluster, "blog").given(secretInOwn()) }, want: both},
		"nor a copy":                        {arrange: copyIt, want: "[Deployment team/web]"},
		"unless the facade is restored too": {arrange: copyIt, restored: true, want: both},
		"but no copy under another name": {restored: true, want: both, arrange: func(f *fixture) {
			_, err := f.cluster.Create("copier", kube.Merge(f.cluster.Object(settings).Object, map[string]any{"metadata": map[string]any{"name": "copy"}}))
			f.must(err)
		}},
		"with permissions in one namespace": {want: both, arrange: func(f *fixture) {
			f.intercept = func(request memory.Request) error {
				if request.Verb == memory.List && request.Ref.Namespace == "" {
					return request.Forbidden()
				}
				return nil
			}
		}},
		"knows the children of KCC Compositions": {arrange: edited("metadata: {annotations: null}"), want: both, takenOver: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.given(configMap("a: one"), deployment)
			test.arrange(f)
			f.log = nil
			inventory, err := apply.Rebuild(t.Context(), f.cluster, f.set.Inventory.Facade, []string{"taken", "webapps-shop"}, test.restored)
			f.must(err)
			var refs []kube.Ref
			for _, entry := range inventory.InStage(stage) {
				refs = append(refs, entry.Ref)
				expect(t, "UID", entry.UID, f.cluster.Object(entry.Ref).GetUID())
			}
			expect(t, "entries", fmt.Sprint(refs), test.want)
			expect(t, "name", inventory.Name, "webapps-shop")
			expect(t, "TakenOver", inventory.TakenOver, test.takenOver)
			expect(t, "writes", f.writes(), "")
		})
	}
}

func TestRebuildFailsIfAListDoes(t *testing.T) {
	f := newFixture(t)
	f.intercept = func(request memory.Request) error {
		if request.Ref.Kind == "Secret" {
			return errors.New("outage")
		}
		return nil
	}
	_, err := apply.Rebuild(t.Context(), f.cluster, f.set.Inventory.Facade, []string{"webapps-shop"}, false)
	expectError(t, err, "listing secrets: outage")
}

func TestAGroupThatFailsIsSearchedLater(t *testing.T) {
	web := kube.Ref{Group: "apps", Kind: "Deployment", Namespace: "team", Name: "web"}
	for name, test := range map[string]struct{ restored, rendered bool }{
		"a child":                          {},
		"a restored one":                   {restored: true},
		"one that was rendered in between": {restored: true, rendered: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.given(configMap("a: one"), deployment)
			if test.restored {
				f.swapForCopy(web)
			}
			f.intercept = func(request memory.Request) error {
				if request.Ref.Group == "apps" {
					return errors.New("outage")
				}
				return nil
			}
			inventory, err := apply.Rebuild(t.Context(), f.cluster, f.set.Inventory.Facade, []string{"webapps-shop"}, test.restored)
			f.must(err)
			expect(t, "entries", len(inventory.InStage(stage)), 1)
			if test.rendered {
				inventory.Add(plan.Entry{Ref: web, Version: "v1", Stage: stage})
			}

			inventory = plan.Open(inventory.ToPlan(nil, true))
			expectError(t, apply.ResumeSearch(t.Context(), f.cluster, inventory), "outage")
			expect(t, "unsearched", inventory.UnsearchedGroups(), "the API group apps")
			expect(t, "changed by a search that fails", inventory.Changed(), false)

			f.intercept = nil
			f.must(apply.ResumeSearch(t.Context(), f.cluster, inventory))
			expect(t, "UID", inventory.Entry(web).UID, f.cluster.Object(web).GetUID())
			expect(t, "unsearched in the end", inventory.UnsearchedGroups(), "")
		})
	}
}

func TestFromBackup(t *testing.T) {
	for manager, want := range map[string]bool{kube.UserAgent: false, "velero": true} {
		f := newFixture(t)
		f.create(manager, configMap("a: one"))
		expect(t, manager, apply.FromBackup(f.cluster.Object(settings)), want)
	}
}

func TestRelabel(t *testing.T) {
	for name, test := range map[string]struct {
		arrange           func(*fixture)
		err, verbs, shard string
		// next is the action of the apply that follows, if there is one to check.
		next apply.Action
	}{
		"a child":            {arrange: func(*fixture) {}, verbs: "get patch", shard: "new", next: apply.Unchanged},
		"an edited one":      {arrange: edited("data: {a: theirs}"), verbs: "get patch", shard: "new", next: apply.Repaired},
		"one that has moved": {arrange: func(f *fixture) { f.must(f.set.Relabel(f.t.Context())) }, shard: "new", next: apply.Unchanged},
		"a copy":             {arrange: func(f *fixture) { f.swapForCopy(settings) }, verbs: "get", shard: "old"},
		"no permission":      {arrange: func(f *fixture) { f.forbid("patch") }, err: `moving ConfigMap team/settings to the shard "new"`, verbs: "get patch", shard: "old"},
		"one that changes": {verbs: "get patch get patch", shard: "new", next: apply.Unchanged, arrange: func(f *fixture) {
			f.onFirst(memory.Patch, func() { f.edit(settings, "data: {b: theirs}") })
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.set.Inventory.Shard = "old"
			f.given(configMap("a: one"))
			f.set.Inventory.Shard = "new"
			f.cluster.CachedChild = func(_ kube.Ref, cached *kube.Object) (*kube.Object, error) {
				if !f.set.Inventory.Watches(cached) {
					return nil, nil
				}
				return cached, nil
			}
			test.arrange(f)
			f.log = nil
			expectError(t, f.set.Relabel(t.Context()), test.err)
			expect(t, "requests", f.verbs(), test.verbs)
			expect(t, "shard", f.cluster.Object(settings).Label(v1alpha1.LabelShard), test.shard)
			expect(t, "set", f.cluster.Object(settings).Label(plan.MemberLabel), plan.SetID("team", "webapps-shop"))
			if test.next != "" {
				expect(t, "the next apply", f.apply(configMap("a: one")).Action, test.next)
			}
		})
	}
}
