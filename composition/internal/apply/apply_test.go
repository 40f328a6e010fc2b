package apply_test

import (
	"cmp"
	"errors"
	"slices"
	"testing"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/target/memory"
)

// applyCase is one apply of the ConfigMap settings.
type applyCase struct {
	// earlier, if set, is applied first. Then arrange runs, and then manifest is applied.
	earlier  string
	arrange  func(*fixture)
	manifest string

	action apply.Action
	err    string
	verbs  string
	// data is that of the ConfigMap afterwards.
	data string
	// change is what Preview says. It is empty for a case that only a write can show.
	change apply.Action
	// dryRunAction is set where a dry run reports another action.
	dryRunAction apply.Action
}

func (c applyCase) fixture(t *testing.T) *fixture {
	f := newFixture(t)
	if c.earlier != "" {
		f.given(c.earlier)
	}
	if c.arrange != nil {
		c.arrange(f)
	}
	return f
}

func adoptable(manager string) func(*fixture) {
	return func(f *fixture) {
		f.set.Operation.Adoption = v1alpha1.AdoptionIfUnowned
		f.create(manager, configMap("a: theirs, b: theirs"))
	}
}

func edited(patch string) func(*fixture) {
	return func(f *fixture) { f.edit(settings, patch) }
}

func immutableAnd(more func(*fixture)) func(*fixture) {
	return func(f *fixture) {
		more(f)
		f.makeImmutable()
	}
}

var applyCases = map[string]applyCase{
	"creates": {
		manifest: configMap("a: one"), action: apply.Created, change: apply.Created, verbs: "apply", data: "a:one",
	},
	"makes no request for an unchanged child": {
		earlier: configMap("a: one"), manifest: configMap("a: one"), action: apply.Unchanged, change: apply.Unchanged, data: "a:one",
	},
	"updates, and removes a field that has left the manifest": {
		earlier: configMap("a: one, b: one"), manifest: configMap("a: two"), action: apply.Updated, change: apply.Updated, verbs: "apply", data: "a:two",
	},
	"leaves a field that someone has added": {
		earlier: configMap("a: one"), arrange: edited("data: {b: theirs}"), manifest: configMap("a: one"),
		action: apply.Unchanged, change: apply.Unchanged, data: "a:one b:theirs",
	},
	"repairs an edit": {
		earlier: configMap("a: one"), arrange: edited("data: {a: theirs}"), manifest: configMap("a: one"),
		action: apply.Repaired, change: apply.Unchanged, verbs: "apply", data: "a:one",
	},
	"repairs a child that has lost its labels, and so left the cache": {
		earlier: configMap("a: one"), arrange: edited("metadata: {labels: null}"), manifest: configMap("a: one"),
		action: apply.Repaired, change: apply.Unchanged, verbs: "apply get apply", data: "a:one",
	},
	"takes another shard's label off": {
		earlier: configMap("a: one"), arrange: edited("metadata: {labels: {" + v1alpha1.LabelShard + ": other}}"), manifest: configMap("a: one"),
		action: apply.Repaired, change: apply.Unchanged, verbs: "patch apply", data: "a:one",
		// The server does not see the patch of a dry run, so the apply changes nothing.
		dryRunAction: apply.Refreshed,
	},
	"creates a deleted child again": {
		earlier: configMap("a: one"), arrange: func(f *fixture) { f.cluster.Remove(settings) }, manifest: configMap("a: one"),
		action: apply.Recreated, change: apply.Recreated, verbs: "apply", data: "a:one",
	},
	"recognises a child whose UID a crash has lost": {
		earlier: configMap("a: one"), arrange: func(f *fixture) { f.set.Inventory.RecordLive(settings, "", "") }, manifest: configMap("a: one"),
		action: apply.Refreshed, change: apply.Unchanged, verbs: "apply", data: "a:one",
	},
	"leaves a stranger": {
		arrange: func(f *fixture) { f.create("helm", configMap("a: theirs")) }, manifest: configMap("a: one"),
		err: `is managed by "helm"`, change: apply.Unchanged, verbs: "apply get", data: "a:theirs",
	},
	"leaves a copy that has a child's labels": {
		earlier: configMap("a: one"), arrange: func(f *fixture) { f.swapForCopy(settings) }, manifest: configMap("a: two"),
		err: `is managed by "copier"`, change: apply.Unchanged, data: "a:one",
	},
	"leaves another facade's child, even with adoption": {
		arrange: func(f *fixture) {
			f.set.Operation.Adoption = v1alpha1.AdoptionIfUnowned
			facadeIn(f.t, f.cluster, "blog").given(configMap("a: theirs"))
		},
		manifest: configMap("a: one"), err: "belongs to the facade WebApp.example.com team/blog", change: apply.Unchanged, data: "a:theirs",
	},
	"does not update a copy that the cache has yet to show": {
		earlier: configMap("a: one"), manifest: configMap("a: two"), err: stale, verbs: "apply", data: "a:one",
		arrange: func(f *fixture) {
			f.cluster.FreezeCache()
			f.swapForCopy(settings)
		},
	},
	"starts over if what was in the way has gone": {
		manifest: configMap("a: one"), err: stale, verbs: "apply get", data: "absent",
		arrange: func(f *fixture) {
			f.create("helm", configMap("a: theirs"))
			f.onFirst(memory.Get, func() { f.cluster.Remove(settings) })
		},
	},
	"writes nothing of a kind that cannot be watched": {
		manifest: configMap("a: one"), err: "no watch", data: "absent",
		arrange: func(f *fixture) {
			f.cluster.CachedChild = func(kube.Ref, *kube.Object) (*kube.Object, error) { return nil, errors.New("no watch") }
		},
	},

	"adopts, and removes the fields of kubectl apply": {
		arrange: adoptable("kubectl-client-side-apply"), manifest: configMap("a: one"),
		action: apply.Adopted, change: apply.Adopted, verbs: "apply get apply get patch apply", data: "a:one",
	},
	"adopts, and leaves the fields of other managers": {
		arrange: adoptable("operator"), manifest: configMap("a: one"),
		action: apply.Adopted, change: apply.Adopted, verbs: "apply get apply get patch apply", data: "a:one b:theirs",
	},
	"does not adopt an object that has changed since it was read": {
		manifest: configMap("a: one"), err: stale, verbs: "apply get apply", data: "a:newer b:theirs",
		arrange: func(f *fixture) {
			adoptable("operator")(f)
			f.onFirst(memory.Get, func() { f.onFirst(memory.Apply, func() { f.edit(settings, "data: {a: newer}") }) })
		},
	},

	"once: never updates": {
		earlier: configMap("a: one", once), manifest: configMap("a: two", once), action: apply.Unchanged, change: apply.Unchanged, data: "a:one",
	},
	"once: passes on the wish to keep it": {
		earlier: configMap("a: one", once), manifest: configMap("a: two", once, keep), action: apply.Updated, change: apply.Unchanged, verbs: "patch", data: "a:one",
	},
	"once: puts the ownership metadata back": {
		earlier: configMap("a: one", once), arrange: edited("metadata: {labels: null, annotations: null}"), manifest: configMap("a: two", once),
		action: apply.Updated, change: apply.Unchanged, verbs: "apply get patch", data: "a:one",
	},
	"once: adopts without touching the content": {
		arrange: adoptable("kubectl-client-side-apply"), manifest: configMap("a: one", once),
		action: apply.Adopted, change: apply.Adopted, verbs: "apply get apply", data: "a:theirs b:theirs",
	},
	"once: adopts a released child without touching the content": {
		earlier: configMap("a: one", once), manifest: configMap("a: two", once),
		action: apply.Adopted, change: apply.Adopted, verbs: "apply get patch", data: "a:one",
		arrange: func(f *fixture) {
			f.remove(apply.Release)
			f.set.Operation.Adoption = v1alpha1.AdoptionIfUnowned
		},
	},

	"shared: creates": {
		manifest: configMap("a: one", shared), action: apply.Created, change: apply.Created, verbs: "apply", data: "a:one",
	},
	"shared: then only reads": {
		earlier: configMap("a: one", shared), manifest: configMap("a: two", shared), action: apply.Unchanged, change: apply.Unchanged, data: "a:one",
	},
	"shared: releases a child": {
		earlier: configMap("a: one"), manifest: configMap("a: two", shared), action: apply.Unchanged, change: apply.Unchanged, verbs: "patch", data: "a:one",
	},
	"shared: reports a release that fails": {
		earlier: configMap("a: one"), arrange: func(f *fixture) { f.forbid("patch") }, manifest: configMap("a: two", shared),
		err: "cannot patch", verbs: "patch", data: "a:one",
	},
	"shared: takes the object of a faster facade": {
		arrange:  func(f *fixture) { f.onFirst(memory.Apply, func() { f.create("other", configMap("a: theirs")) }) },
		manifest: configMap("a: one", shared), action: apply.Unchanged, verbs: "apply get", data: "a:theirs",
	},

	"ignore-fields: a new value is no change": {
		earlier: configMap("a: one, b: one", ignoreB), manifest: configMap("a: one, b: two", ignoreB),
		action: apply.Unchanged, change: apply.Unchanged, data: "a:one b:one",
	},
	"ignore-fields: an update keeps Segue's value": {
		earlier: configMap("a: one, b: one", ignoreB), manifest: configMap("a: two, b: two", ignoreB),
		action: apply.Updated, change: apply.Updated, verbs: "get apply", data: "a:two b:one",
	},
	"ignore-fields: an update keeps someone else's": {
		earlier: configMap("a: one, b: one", ignoreB), arrange: edited("data: {b: theirs}"), manifest: configMap("a: two, b: one", ignoreB),
		action: apply.Updated, change: apply.Updated, verbs: "get apply", data: "a:two b:theirs",
	},
	"ignore-fields: starts over if the cache is behind": {
		earlier: configMap("a: one, b: one", ignoreB), manifest: configMap("a: two, b: one", ignoreB), err: stale, verbs: "get", data: "a:one b:theirs",
		arrange: func(f *fixture) {
			f.cluster.FreezeCache()
			f.edit(settings, "data: {b: theirs}")
		},
	},

	"does not replace without the annotation": {
		earlier: configMap("a: one"), arrange: (*fixture).makeImmutable, manifest: configMap("a: two"),
		err: "immutable", change: apply.Updated, verbs: "apply", data: "a:one",
	},
	"replace: updates what can be updated": {
		earlier: configMap("a: one", replace), manifest: configMap("a: two", replace), action: apply.Updated, change: apply.Updated, verbs: "apply", data: "a:two",
	},
	"replace: checks, deletes and creates": {
		earlier: configMap("a: one", replace), arrange: (*fixture).makeImmutable, manifest: configMap("a: two", replace),
		action: apply.Replaced, change: apply.Replaced, verbs: "apply create? delete apply", data: "a:two",
	},
	"replace: not if the new one would be refused": {
		earlier: configMap("a: one", replace), arrange: (*fixture).makeImmutable, manifest: configMap("a: refused", replace),
		err: "the new one would be refused", change: apply.Replaced, verbs: "apply create?", data: "a:one",
	},
	"replace: not if the manifest says keep": {
		earlier: configMap("a: one", replace), arrange: (*fixture).makeImmutable, manifest: configMap("a: two", replace, keep),
		err: "asks to be kept", change: apply.Updated, verbs: "apply", data: "a:one",
	},
	"replace: not if the live object says keep": {
		earlier: configMap("a: one", replace), arrange: immutableAnd(edited("metadata: {annotations: {" + keep + "}}")), manifest: configMap("a: two", replace),
		err: "asks to be kept", change: apply.Updated, verbs: "apply", data: "a:one",
	},
	"replace: not for a repair": {
		earlier: configMap("a: one", replace), arrange: immutableAnd(edited("data: {a: theirs}")), manifest: configMap("a: one", replace),
		err: "its manifest has not changed", change: apply.Unchanged, verbs: "apply", data: "a:theirs",
	},
	"replace: not without an Approval": {
		earlier: configMap("a: one", replace), arrange: immutableAnd(func(f *fixture) { f.set.Operation.Approval = v1alpha1.ApprovalAlways }),
		manifest: configMap("a: two", replace), err: apply.ErrNotApproved.Error(), verbs: "apply create?", data: "a:one",
	},
	"replace: not from stale inputs": {
		earlier: configMap("a: one", replace), arrange: immutableAnd(func(f *fixture) { f.target.StaleInputs = kube.ErrStale }),
		manifest: configMap("a: two", replace), err: stale, verbs: "apply create?", data: "a:one",
	},
}

func TestApply(t *testing.T) {
	for name, test := range applyCases {
		t.Run(name, func(t *testing.T) {
			f := test.fixture(t)
			before := f.cluster.Object(settings)
			result := f.apply(test.manifest)
			expectError(t, result.Err, test.err)
			expect(t, "requests", f.verbs(), test.verbs)
			expect(t, "data", dataOf(f.cluster.Object(settings)), test.data)
			f.writes()
			if before != nil && test.err != stale && test.err != "no watch" {
				expect(t, "Before", dataOf(result.Before), dataOf(before))
			}
			if result.Err != nil {
				return
			}
			expect(t, "action", result.Action, test.action)
			expect(t, "Live", result.Live, f.cluster.Object(settings))
			expect(t, "Current", f.set.Current(t.Context(), stage, f.render(test.manifest)), result.Live)
			expect(t, "the next action", f.apply(test.manifest).Action, apply.Unchanged)
			expect(t, "the next requests", f.verbs(), "")
		})
	}
}

func TestPreviewAndDryRunWriteNothing(t *testing.T) {
	for name, test := range applyCases {
		if test.change == "" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			f := test.fixture(t)
			before := f.cluster.Objects()
			change, err := f.set.Preview(t.Context(), stage, f.render(test.manifest))
			f.must(err)
			expect(t, "the change", change, test.change)

			*f.set = f.set.DryRun()
			result := f.apply(test.manifest)
			expect(t, "writes", f.writes(), "")
			expect(t, "the cluster is unchanged", slices.Equal(f.cluster.Objects(), before), true)
			expectError(t, result.Err, test.err)
			if result.Err == nil {
				expect(t, "the dry run's action", result.Action, cmp.Or(test.dryRunAction, test.action))
			}
		})
	}
}

func TestADryRunShowsWhatAnAdoptionRemoves(t *testing.T) {
	for manager, want := range map[string]string{"kubectl-client-side-apply": "a:one", "operator": "a:one b:theirs"} {
		f := newFixture(t)
		adoptable(manager)(f)
		*f.set = f.set.DryRun()
		result := f.apply(configMap("a: one"))
		f.must(result.Err)
		adopted, err := f.set.AfterAdoption(t.Context(), f.render(configMap("a: one")), result.Live)
		f.must(err)
		expect(t, manager, dataOf(adopted), want)
		expect(t, "writes", f.writes(), "")
	}
}

func TestAppliedLeavesOutTheFieldsOfOthers(t *testing.T) {
	f := newFixture(t)
	f.given(configMap("a: one"))
	f.edit(settings, "data: {b: theirs}")
	applied, err := f.set.Applied(t.Context(), f.render(configMap("a: two")))
	f.must(err)
	expect(t, "data", dataOf(kube.NewObject(applied)), "a:one")
}

func TestApplyRefusesAnObjectThatIsNotInTheInventory(t *testing.T) {
	f := newFixture(t)
	results := f.set.Apply(t.Context(), stage, []*manifest.Object{f.render(configMap("a: one"))})
	expectError(t, results[0].Err, stale)
	expect(t, "requests", f.verbs(), "")
}

func TestAnAdoptionIsFinishedAfterACrash(t *testing.T) {
	for n := 1; n <= 6; n++ {
		for _, applied := range []bool{false, true} {
			f := newFixture(t)
			adoptable("kubectl-client-side-apply")(f)
			uid := f.cluster.Object(settings).GetUID()
			f.cluster.Hooks = memory.Crash(n, applied)
			expectError(t, f.apply(configMap("a: one")).Err, memory.ErrCrashed.Error())
			f.cluster.Hooks = memory.Hooks{}
			f.given(configMap("a: one"))
			expect(t, "data", dataOf(f.cluster.Object(settings)), "a:one")
			expect(t, "UID", f.cluster.Object(settings).GetUID(), uid)
		}
	}
}

func TestAReplacementWaitsForTheOldObject(t *testing.T) {
	f := newFixture(t)
	f.given(configMap("a: one", replace))
	f.edit(settings, "metadata: {finalizers: [example.com/hold]}")
	f.makeImmutable()
	expect(t, "first", f.apply(configMap("a: two", replace)).Action, apply.Replaced)
	expect(t, "requests", f.verbs(), "apply create? delete")
	expect(t, "second", f.apply(configMap("a: two", replace)).Action, apply.Unchanged)
	f.edit(settings, "metadata: {finalizers: null}")
	expect(t, "third", f.apply(configMap("a: two", replace)).Action, apply.Created)
	expect(t, "data", dataOf(f.cluster.Object(settings)), "a:two")
}

func TestRepairsSlowDown(t *testing.T) {
	for want, undo := range map[string]func(*fixture){
		`the field manager "editor"`: edited("data: {a: theirs}"),
		"something keeps deleting":   func(f *fixture) { f.cluster.Remove(settings) },
	} {
		f := newFixture(t)
		f.given(configMap("a: one"))
		for range 8 {
			undo(f)
			f.given(configMap("a: one"))
		}
		undo(f)
		expectError(t, f.apply(configMap("a: one")).Err, want)
		expect(t, "requests", f.verbs(), "")
	}
}

func TestEveryRequestIsMadeAsTheServiceAccount(t *testing.T) {
	f := newFixture(t)
	adoptable("operator")(f)
	f.set.Inventory.SetDeletionConfig(plan.DeletionConfig{Account: v1alpha1.ServiceAccountRef{Namespace: "team", Name: "deployer"}})
	f.intercept = func(request memory.Request) error {
		expect(t, request.String(), request.User, "system:serviceaccount:team:deployer")
		return nil
	}
	f.given(configMap("a: one"), configMap("a: two"))
	f.remove(apply.Prune)
	expect(t, "state", f.state(settings), "absent")
}

func TestOwnerReferences(t *testing.T) {
	for name, test := range map[string]struct {
		manifests []string
		want      int
	}{
		"a child":                {[]string{configMap("a: one")}, 1},
		"a kept one":             {[]string{configMap("a: one", keep)}, 0},
		"once, and kept later":   {[]string{configMap("a: one", once), configMap("a: one", once, keep)}, 0},
		"once, and kept earlier": {[]string{configMap("a: one", once, keep), configMap("a: one", once)}, 1},
	} {
		f := newFixture(t)
		f.set.OwnerReferences = true
		f.must(f.target.StorePlan(t.Context()))
		f.given(test.manifests...)
		expect(t, name, len(f.cluster.Object(settings).GetOwnerReferences()), test.want)

		f.must(f.set.RemoveOwnerReferences(t.Context()))
		expect(t, name+", after their removal", len(f.cluster.Object(settings).GetOwnerReferences()), 0)
		expect(t, name+", requests", f.verbs(), []string{"get", "get patch"}[test.want])
	}
}
