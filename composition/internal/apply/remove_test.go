package apply_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/target/memory"
)

const hold = "metadata: {finalizers: [example.com/hold]}"

func missCache(f *fixture) {
	f.cluster.CachedChild = func(kube.Ref, *kube.Object) (*kube.Object, error) { return nil, nil }
}

func actAsDeployer(f *fixture) {
	f.set.Inventory.SetDeletionConfig(plan.DeletionConfig{Account: v1alpha1.ServiceAccountRef{Namespace: "team", Name: "deployer"}})
}

func needApproval(f *fixture) { f.set.Operation.Approval = v1alpha1.ApprovalAlways }

func staleInputs(f *fixture) { f.target.StaleInputs = kube.ErrStale }

func TestRemove(t *testing.T) {
	keepIt := edited("metadata: {annotations: {" + keep + "}}")
	copyIt := func(f *fixture) { f.swapForCopy(settings) }
	freeze := func(f *fixture) { f.cluster.FreezeCache() }
	vanish := func(f *fixture) { f.cluster.Remove(settings) }
	withNamespace := func(f *fixture) { f.create("admin", team) }
	noDelete := func(f *fixture) { f.forbid("delete") }
	type steps = []func(*fixture)
	for name, test := range map[string]struct {
		mode    apply.DeleteMode
		arrange steps

		result            apply.DeleteResult
		err, verbs, state string
	}{
		"a prune deletes":    {mode: apply.Prune, result: apply.Gone, verbs: "delete", state: "absent"},
		"a deletion deletes": {mode: apply.Delete, result: apply.Gone, verbs: "delete", state: "absent"},
		"a release releases": {mode: apply.Release, result: apply.Released, verbs: "patch", state: "unlabelled"},
		"orphaning releases": {mode: apply.Orphan, result: apply.Released, verbs: "patch", state: "unlabelled"},
		"a kept child":       {mode: apply.Delete, arrange: steps{keepIt}, result: apply.Released, verbs: "patch", state: "unlabelled"},
		"a finalizer":        {arrange: steps{edited(hold)}, result: apply.Terminating, verbs: "delete", state: "terminating"},
		"a second try":       {arrange: steps{edited(hold), func(f *fixture) { f.remove(apply.Prune) }, staleInputs}, result: apply.Terminating, state: "terminating"},

		"an absent child":                 {arrange: steps{vanish}, result: apply.Gone, verbs: "get", state: "absent"},
		"a cache miss":                    {arrange: steps{missCache}, result: apply.Gone, verbs: "get delete", state: "absent"},
		"a cache miss, and no answer":     {arrange: steps{missCache, func(f *fixture) { f.forbid("get", "list") }}, err: "cannot list", verbs: "get list", state: "labelled"},
		"no permission to get":            {arrange: steps{missCache, func(f *fixture) { f.forbid("get") }}, result: apply.Gone, verbs: "get list delete", state: "absent"},
		"a child without its metadata":    {arrange: steps{edited("metadata: {labels: null, annotations: null}")}, result: apply.Gone, verbs: "get delete", state: "absent"},
		"a copy under the child's name":   {arrange: steps{copyIt}, result: apply.Gone, verbs: "get", state: "labelled"},
		"a copy is not released":          {mode: apply.Orphan, arrange: steps{copyIt}, result: apply.Gone, verbs: "get", state: "labelled"},
		"a copy that the cache lacks":     {arrange: steps{freeze, copyIt}, result: apply.Gone, verbs: "delete get", state: "labelled"},
		"a keep that the cache lacks":     {arrange: steps{freeze, keepIt}, result: apply.Released, verbs: "delete get patch", state: "unlabelled"},
		"a deletion that the cache lacks": {mode: apply.Orphan, arrange: steps{freeze, vanish}, result: apply.Gone, verbs: "patch", state: "absent"},
		"a child that keeps changing": {
			err: "has been modified", verbs: "delete" + strings.Repeat(" get delete", 4), state: "labelled",
			arrange: steps{func(f *fixture) {
				f.intercept = func(memory.Request) error {
					f.edit(settings, fmt.Sprintf("data: {b: edit%d}", len(f.log)))
					return nil
				}
			}},
		},

		"a removed kind": {arrange: steps{vanish, func(f *fixture) { f.cluster.RemoveKind(settings.GroupKind()) }}, result: apply.Gone, state: "absent"},
		"a kind that is not served": {
			arrange: steps{func(f *fixture) { f.cluster.RemoveKind(settings.GroupKind()) }}, err: "exists but is not served", state: "labelled",
		},
		"a kind at another version": {
			result: apply.Gone, verbs: "delete", state: "absent",
			arrange: steps{func(f *fixture) {
				f.cluster.RemoveKind(settings.GroupKind())
				f.cluster.AddKinds(kube.Kind{GroupVersionKind: settings.GroupKind().WithVersion("v2"), Namespaced: true})
			}},
		},

		"stale inputs stop a prune":    {arrange: steps{staleInputs}, err: stale, state: "labelled"},
		"and a prune's release":        {arrange: steps{staleInputs, keepIt}, err: stale, state: "labelled"},
		"but no deletion":              {mode: apply.Delete, arrange: steps{staleInputs, needApproval}, result: apply.Gone, verbs: "delete", state: "absent"},
		"a prune that is not approved": {arrange: steps{needApproval}, err: apply.ErrNotApproved.Error(), state: "labelled"},
		"a release needs no approval":  {arrange: steps{needApproval, keepIt}, result: apply.Released, verbs: "patch", state: "unlabelled"},
		"an approved prune": {
			result: apply.Gone, verbs: "delete", state: "absent",
			arrange: steps{needApproval, func(f *fixture) {
				uid, err := f.set.WouldDelete(f.t.Context(), f.set.Inventory.Entry(settings))
				f.must(err)
				f.set.Inventory.Approve("approval", "basis", []v1alpha1.Change{{ObjectReference: plan.Reference(settings, "v1"), Action: v1alpha1.ChangeDelete, Digest: string(uid)}})
			}},
		},

		"a deletion waits for the permission":  {mode: apply.Delete, arrange: steps{withNamespace, noDelete}, err: "cannot delete", verbs: "delete get get", state: "labelled"},
		"unless the child's namespace goes":    {mode: apply.Delete, arrange: steps{noDelete}, result: apply.Gone, verbs: "delete get", state: "labelled"},
		"or the account is gone":               {mode: apply.Delete, arrange: steps{withNamespace, noDelete, actAsDeployer}, result: apply.Abandoned, verbs: "delete get get get get", state: "labelled"},
		"a prune waits for it in any case":     {arrange: steps{noDelete, actAsDeployer}, err: "cannot delete", verbs: "delete", state: "labelled"},
		"a dry run makes no request to delete": {arrange: steps{needApproval, staleInputs, func(f *fixture) { *f.set = f.set.DryRun() }}, result: apply.Gone, state: "labelled"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.given(configMap("a: one"))
			for _, step := range test.arrange {
				step(f)
			}
			removal := f.remove(test.mode)[0]
			expectError(t, removal.Err, test.err)
			if removal.Err == nil {
				expect(t, "result", removal.Result, test.result)
			}
			expect(t, "requests", f.verbs(), test.verbs)
			expect(t, "state", f.state(settings), test.state)
			expect(t, "it has left the inventory", len(f.entries()) == 0, test.err == "" && test.result != apply.Terminating)
			f.writes()
		})
	}
}

func TestWouldDelete(t *testing.T) {
	for name, test := range map[string]struct {
		arrange func(*fixture)
		want    bool
	}{
		"a child that the cache lacks": {missCache, true},
		"a kept one":                   {edited("metadata: {annotations: {" + keep + "}}"), false},
		"a copy":                       {func(f *fixture) { f.swapForCopy(settings) }, false},
		"an absent one":                {func(f *fixture) { f.cluster.Remove(settings) }, false},
	} {
		f := newFixture(t)
		f.given(configMap("a: one"))
		test.arrange(f)
		uid, err := f.set.WouldDelete(t.Context(), f.set.Inventory.Entry(settings))
		f.must(err)
		expect(t, name, uid != "", test.want)
		expect(t, "writes", f.writes(), "")
	}
}

const (
	namespace  = "{apiVersion: v1, kind: Namespace, metadata: {name: own}}"
	deployment = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}}"
)

var own = kube.Namespaces.Ref("", "own")

func secretInOwn(annotations ...string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: it, namespace: own, annotations: {%s}}}", strings.Join(annotations, ", "))
}

func TestRemoveGoesInReverseAndWaits(t *testing.T) {
	for mode, want := range map[apply.DeleteMode]string{
		apply.Delete: "delete Deployment team/web",
		apply.Prune:  "delete Deployment team/web, delete ConfigMap team/settings",
	} {
		f := newFixture(t)
		f.given(namespace, configMap("a: one"), deployment)
		web := kube.Ref{Group: "apps", Kind: "Deployment", Namespace: "team", Name: "web"}
		f.edit(web, hold)
		f.cluster.CachedChild = func(kube.Ref, *kube.Object) (*kube.Object, error) { return nil, errors.New("no watch") }
		removals := f.remove(mode)
		expect(t, "writes", f.writes(), want)
		expect(t, "propagation", f.log[1].Propagation, metav1.DeletePropagationForeground)
		expect(t, "the Deployment", fmt.Sprint(removals[0].Acted, removals[0].Unwatched, removals[0].Finalizers), "true true [example.com/hold]")
		expect(t, "the Namespace", removals[2].Result, apply.Queued)

		f.edit(web, "metadata: {finalizers: null}")
		f.remove(mode)
		expect(t, "objects left", len(f.cluster.Objects()), 0)
	}
}

func TestRemoveLooksInsideANamespace(t *testing.T) {
	theirs := func(text string) func(*fixture) { return func(f *fixture) { f.create("someone", text) } }
	blogsSecret := func(f *fixture) {
		blog := facadeIn(f.t, f.cluster, "blog")
		blog.given(secretInOwn())
		f.must(blog.target.StorePlan(f.t.Context()))
	}
	const otherPlan = "{apiVersion: composition.google.com/v1alpha1, kind: Plan, metadata: {name: it, namespace: own, finalizers: [" + v1alpha1.Finalizer + "]}}"
	for name, test := range map[string]struct {
		arrange     func(*fixture)
		forbid      string
		reason, err string
	}{
		"a stranger goes with it": {arrange: theirs(secretInOwn())},
		"a kept object":           {arrange: theirs(secretInOwn(keep)), reason: "it holds Secret own/it, which asks to be kept"},
		"a shared object":         {arrange: theirs(secretInOwn(shared)), reason: "it holds Secret own/it, which is shared"},
		"a child in use":          {arrange: func(f *fixture) { f.given(secretInOwn()) }, reason: "it holds Secret own/it, which is still in use"},
		"another facade's child":  {arrange: blogsSecret, reason: "it holds Secret own/it, which belongs to another Plan"},
		"a copy of its label":     {arrange: theirs("{apiVersion: v1, kind: Pod, metadata: {name: it, namespace: own, labels: {" + plan.MemberLabel + ": other}}}")},
		"another facade's Plan":   {arrange: theirs(otherPlan), reason: "it holds Plan own/it, which is another facade's Plan"},
		"a facade's deletion": {err: "has yet to finish its deletion", arrange: func(f *fixture) {
			f.create("someone", otherPlan)
			_, err := f.cluster.Delete(f.t.Context(), plan.Kind, f.cluster.Object(plan.Kind.Ref("own", "it")), metav1.DeletePropagationBackground)
			f.must(err)
		}},

		"unlisted: a kept object in no Plan": {arrange: theirs(secretInOwn(keep)), forbid: "list Secret"},
		"unlisted: a child in use":           {arrange: func(f *fixture) { f.given(secretInOwn()) }, forbid: "list Secret", reason: "it holds Secret own/it, which is still in use"},
		"unlisted: another facade's child":   {arrange: blogsSecret, forbid: "list Secret", reason: "it holds Secret own/it, which belongs to another Plan"},
		"unlisted: one whose Plan has lost its ApplySet annotations": {
			forbid: "list Secret", reason: "it holds Secret own/it, which belongs to another Plan",
			arrange: func(f *fixture) {
				blogsSecret(f)
				f.edit(plan.Kind.Ref("team", "webapps-blog"), "metadata: {annotations: null}")
			},
		},
		"unlisted: volume claims": {forbid: "list PersistentVolumeClaim", err: "looking for objects in it that must stay"},
		"no discovery":            {forbid: "discover", err: "looking for objects in it that must stay"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.given(namespace)
			if test.arrange != nil {
				test.arrange(f)
			}
			if test.forbid != "" {
				f.forbid(test.forbid)
			}
			removal := f.remove(apply.Prune, own)[0]
			expectError(t, removal.Err, test.err)
			expect(t, "reason", removal.Reason, test.reason)
			expect(t, "ForOtherPlan", removal.ForOtherPlan, strings.Contains(test.reason, "another"))
			f.expectContainer(own, test.reason, test.err)
		})
	}
}

// expectContainer checks that a Namespace or a CRD was left as it was if there is an error,
// released if there is a reason, and otherwise deleted.
func (f *fixture) expectContainer(ref kube.Ref, reason, err string) {
	f.t.Helper()
	want := [2]string{"delete " + ref.String(), "absent"}
	if reason != "" {
		want = [2]string{"patch " + ref.String(), "unlabelled"}
	}
	if err != "" {
		want = [2]string{"", "labelled"}
	}
	expect(f.t, "writes and state", [2]string{f.writes(), f.state(ref)}, want)
}

func TestRemoveLooksInsideACRD(t *testing.T) {
	const crd = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com}, spec: {group: example.com, names: {kind: Widget}}}"
	ref := kube.CRDs.Ref("", "widgets.example.com")
	widget := func(annotations string) func(*fixture) {
		return func(f *fixture) {
			f.cluster.AddKinds(kube.Kind{GroupVersionKind: schema.FromAPIVersionAndKind("example.com/v1", "Widget"), Resource: "widgets", Namespaced: true})
			f.create("someone", "{apiVersion: example.com/v1, kind: Widget, metadata: {name: it, annotations: {"+annotations+"}}}")
		}
	}
	for name, test := range map[string]struct {
		arrange     func(*fixture)
		reason, err string
	}{
		"a stranger goes with it": {arrange: widget("")},
		"a kept object":           {arrange: widget(keep), reason: "it holds Widget team/it, which asks to be kept"},
		"never established":       {arrange: func(*fixture) {}},
		"established, not served": {arrange: func(f *fixture) { f.edit(ref, `status: {conditions: [{type: Established, status: "True"}]}`) }, err: "has no kind Widget"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.given(crd)
			test.arrange(f)
			removal := f.remove(apply.Delete)[0]
			expectError(t, removal.Err, test.err)
			expect(t, "reason", removal.Reason, test.reason)
			f.expectContainer(ref, test.reason, test.err)
		})
	}
}

func TestTheFacadesOwnNamespaceAndCRDAreReleased(t *testing.T) {
	f := newFixture(t)
	f.given(team, "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: webapps.example.com}}")
	removals := f.remove(apply.Delete)
	expect(t, "requests", f.verbs(), "patch patch")
	expect(t, "one is not released", slices.ContainsFunc(removals, func(r apply.Removal) bool { return r.Result != apply.Released }), false)
}

func TestAChildElsewhereIsAbandonedWhenTheFacadesNamespaceGoes(t *testing.T) {
	f := newFixture(t)
	f.create("admin", namespace)
	f.given(secretInOwn())
	f.forbid("delete")
	removal := f.remove(apply.Delete)[0]
	expect(t, "result", removal.Result, apply.Abandoned)
	expect(t, "reason", removal.Reason, "the namespace team is being deleted, and the permission to remove it went first")
	expect(t, "state", f.state(removal.Ref), "labelled")
}
