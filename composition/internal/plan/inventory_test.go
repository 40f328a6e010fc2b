package plan

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
)

var shop = kube.Ref{Group: "example.com", Kind: "WebApp", Namespace: "team", Name: "shop"}

func facadeWith(uid types.UID) v1alpha1.FacadeReference {
	return v1alpha1.FacadeReference{ObjectReference: Reference(shop, "v1"), Resource: "webapps", UID: uid}
}

func secret(name string) kube.Ref { return kube.Secrets.Ref("team", name) }

func rendered(names ...string) (objects []*manifest.Object) {
	for _, name := range names {
		objects = append(objects, &manifest.Object{Ref: secret(name), Kind: kube.Secrets})
	}
	return objects
}

// storedPlan has a in the stage "one" and b in "two". Only its status knows a's UID.
func storedPlan() *v1alpha1.Plan {
	inv := New("webapps-shop", facadeWith("facade"))
	inv.DeclareStages([]string{"one", "two"})
	inv.Record("one", rendered("a"))
	inv.Record("two", rendered("b"))
	inv.RecordLive(secret("b"), "uid-b", "")
	inv.SetText("two", v1alpha1.StageText{Manifest: "b"})
	stored := inv.ToPlan(nil, true)
	stored.UID, stored.Status.PlanUID = "plan", "plan"
	stored.Status.Stages = map[string]v1alpha1.StageStatus{
		"one": {LastApplied: []v1alpha1.ChildStatus{{ObjectReference: Reference(secret("a"), "v1"), UID: "uid-a", Fields: "fields"}}},
	}
	return stored
}

// outline writes an inventory, with a ? after what name and label suffice to recognise.
func outline(stored *v1alpha1.Plan) string {
	if stored == nil {
		return "no write"
	}
	var stages []string
	for _, stage := range stored.Inventory.Stages {
		var objects []string
		for _, object := range stage.Objects {
			objects = append(objects, object.Name+"="+string(object.UID)+map[bool]string{true: "?"}[object.Restored])
		}
		stages = append(stages, fmt.Sprint(stage.Name, objects))
	}
	return strings.Join(stages, " ")
}

func TestWhatAnEditStores(t *testing.T) {
	const both = "one[a=uid-a] two[b=uid-b]"
	shared := rendered("c")
	shared[0].Policy.Mode = manifest.Shared
	for name, test := range map[string]struct {
		edit func(*Inventory)
		want string
	}{
		"the same render":          {func(inv *Inventory) { inv.DeclareStages([]string{"one", "two"}); inv.Record("one", rendered("a")) }, "no write"},
		"the same facade":          {func(inv *Inventory) { inv.Bind(facadeWith("facade"), true) }, "no write"},
		"a new UID alone":          {func(inv *Inventory) { inv.RecordLive(secret("a"), "other", "") }, "no write"},
		"a shared object":          {func(inv *Inventory) { inv.Record("two", shared) }, "no write"},
		"a new object":             {func(inv *Inventory) { inv.Record("two", rendered("c")) }, "one[a=uid-a] two[b=uid-b c=]"},
		"a leftover keeps its UID": {func(inv *Inventory) { inv.Record("one", nil) }, both},
		"a handover":               {func(inv *Inventory) { inv.Record("two", rendered("a", "b")) }, "one[] two[a=uid-a b=uid-b]"},
		"a new text":               {func(inv *Inventory) { inv.SetText("one", v1alpha1.StageText{Manifest: "a"}) }, both},
		"a new deletion config": {func(inv *Inventory) {
			inv.SetDeletionConfig(DeletionConfig{DeletionPolicy: v1alpha1.DeletionPolicyOrphan})
		}, both},
		"a new revision": {func(inv *Inventory) { inv.Revision.Desired = "next" }, both},
		"another order":  {func(inv *Inventory) { inv.DeclareStages([]string{"two", "one"}) }, "two[b=uid-b] one[a=uid-a]"},
		"a removed stage stays put": {func(inv *Inventory) {
			inv.DeclareStages([]string{"one", "new"})
			inv.Record("new", nil)
			inv.DropUndeclared()
		}, both + " new[]"},
		"until it is empty": {func(inv *Inventory) {
			inv.DeclareStages([]string{"one"})
			inv.Forget(secret("b"))
			inv.DropUndeclared()
		}, "one[a=uid-a]"},
		"a facade made again":   {func(inv *Inventory) { inv.Bind(facadeWith("other"), false) }, "one[a=] two[b=]"},
		"a restore counts once": {func(inv *Inventory) { inv.Bind(facadeWith("other"), true); inv.RecordLive(secret("a"), "new", "") }, "one[a=new] two[b=?]"},
	} {
		stored := storedPlan()
		inv := Open(stored)
		test.edit(inv)
		next := inv.ToPlan(stored, true)
		got := outline(next)
		if got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
		if next != nil && Open(next).ToPlan(next, true) != nil {
			t.Errorf("%s: the next reconcile writes again", name)
		}
	}
}

func TestAnotherPlansStatusProvesNothing(t *testing.T) {
	stored := storedPlan()
	entry := Open(stored).Entry(secret("a"))
	if entry.UID != "uid-a" || entry.Fields != "fields" || FromBackup(stored) {
		t.Errorf("its own status gives %+v", entry)
	}
	stored.UID = "restored"
	entry = Open(stored).Entry(secret("a"))
	if entry.UID != "" || entry.Fields != "" || !FromBackup(stored) {
		t.Errorf("a restored status gives %+v", entry)
	}
}

func TestTheSignOfAnOrphaningDeleteStays(t *testing.T) {
	for _, attach := range []bool{false, true} {
		stored := storedPlan()
		stored.OwnerReferences = nil
		inv := Open(stored)
		inv.Forget(secret("b"))
		owned := OwnedByFacade(inv.ToPlan(stored, attach))
		if owned != attach {
			t.Errorf("with attach = %t, owned = %t", attach, owned)
		}
	}
}

func TestAnApprovalIsUsedOnce(t *testing.T) {
	changes := []v1alpha1.Change{{ObjectReference: Reference(secret("a"), "v1"), Action: v1alpha1.ChangeDelete}}
	inv := Open(storedPlan())
	first := inv.ApprovalDigest("basis", changes)
	if first == inv.ApprovalDigest("other", changes) || first == inv.ApprovalDigest("basis", nil) || first == New(inv.Name, facadeWith("other")).ApprovalDigest("basis", changes) {
		t.Error("the digest does not cover the basis, the changes and the facade")
	}
	inv.Approve("approval", "basis", changes)
	inv = Open(inv.ToPlan(storedPlan(), true))
	inv.ExpireApproved("basis")
	if len(inv.Approved(secret("a"))) != 1 || len(inv.Approved(secret("b"))) != 0 {
		t.Error("the stored Plan does not hold just the approved change")
	}
	inv.ExpireApproved("other")
	inv = Open(inv.ToPlan(storedPlan(), true))
	if len(inv.Approved(secret("a"))) != 0 || inv.ApprovalDigest("basis", changes) == first {
		t.Error("the Approval can be used again")
	}
}

func TestTheLargestTextIsLeftOut(t *testing.T) {
	stored := storedPlan()
	for reconcile, wantWrite := range []bool{true, false} {
		inv := Open(stored)
		inv.SetText("one", v1alpha1.StageText{Manifest: strings.Repeat("<", maxBytes/escapedBytes)})
		next := inv.ToPlan(stored, true)
		if (next != nil) != wantWrite || inv.Text("one") != TooLarge || inv.Text("two").Manifest != "b" {
			t.Fatalf("reconcile %d: %s, and the texts are %.80v", reconcile, outline(next), inv.texts)
		}
		stored = next
	}
}

func TestALargeStatusLosesItsMessagesFirst(t *testing.T) {
	children := make([]v1alpha1.ChildStatus, 2000)
	for i := range children {
		children[i] = v1alpha1.ChildStatus{UID: "uid", Status: strings.Repeat("x", 1000)}
	}
	status := v1alpha1.PlanStatus{Stages: map[string]v1alpha1.StageStatus{"one": {LastApplied: children}}}
	Open(storedPlan()).FitStatus(&status)
	kept := status.Stages["one"].LastApplied
	if jsonSize(status) > maxBytes || len(kept) != len(children) || children[0].Status == "" {
		t.Errorf("%d bytes hold %d children", jsonSize(status), len(kept))
	}
}
