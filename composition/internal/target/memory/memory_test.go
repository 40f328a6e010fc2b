package memory_test

import (
	"errors"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/target/memory"
)

var _ pipeline.Target = (*memory.Target)(nil)

var login = kube.Secrets.Ref("team", "login")

func secret(value string, metadata map[string]any) map[string]any {
	return kube.Merge(map[string]any{
		"apiVersion": "v1", "kind": "Secret", "data": map[string]any{"key": value},
		"metadata": map[string]any{"name": login.Name, "namespace": login.Namespace, "labels": map[string]any{plan.MemberLabel: "set"}},
	}, map[string]any{"metadata": metadata})
}

func mustApply(t *testing.T, client kube.Interface, content map[string]any) *kube.Object {
	t.Helper()
	live, err := client.Apply(t.Context(), kube.Secrets, login.Namespace, login.Name, "test", content)
	if err != nil {
		t.Fatal(err)
	}
	return live
}

func TestApplyPreconditions(t *testing.T) {
	for name, test := range map[string]struct {
		exists   bool
		metadata map[string]any
		want     metav1.StatusReason
	}{
		"create-only creates":           {false, map[string]any{"resourceVersion": "1"}, ""},
		"create-only never updates":     {true, map[string]any{"resourceVersion": "1"}, metav1.StatusReasonConflict},
		"a UID never creates":           {false, map[string]any{"uid": "other"}, metav1.StatusReasonConflict},
		"a UID updates no other object": {true, map[string]any{"uid": "other"}, metav1.StatusReasonInvalid},
	} {
		cluster := memory.NewCluster()
		if test.exists {
			mustApply(t, cluster, secret("a", nil))
		}
		before := cluster.Object(login)
		_, err := cluster.Apply(t.Context(), kube.Secrets, login.Namespace, login.Name, "test", secret("b", test.metadata))
		if apierrors.ReasonForError(err) != test.want || (cluster.Object(login) == before) != (test.want != "") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestOnlyAChangeMakesANewVersion(t *testing.T) {
	cluster := memory.NewCluster()
	first := mustApply(t, cluster, secret("a", nil))
	mustApply(t, cluster.DryRun(), secret("b", nil))
	if mustApply(t, cluster, secret("a", nil)) != first {
		t.Error("a dry run or an apply of the same content has changed the object")
	}
	edited, err := cluster.Edit("editor", login, func(object *unstructured.Unstructured) { object.Object["data"] = map[string]any{"key": "b"} })
	if err != nil {
		t.Fatal(err)
	}
	if edited.GetUID() != first.GetUID() || edited.GetGeneration() != 2 || edited.AppliedFields("test") == first.AppliedFields("test") {
		t.Errorf("after an edit the object is %v, managed by %v", edited.Object, edited.Managers)
	}
	if _, err := cluster.Delete(t.Context(), kube.Secrets, first, metav1.DeletePropagationBackground); !apierrors.IsConflict(err) {
		t.Errorf("deleting an old version gives %v", err)
	}
}

func TestAFinalizerHoldsADeletedObject(t *testing.T) {
	cluster := memory.NewCluster()
	live := mustApply(t, cluster, secret("a", map[string]any{"finalizers": []any{"hold"}}))
	left, err := cluster.Delete(t.Context(), kube.Secrets, live, metav1.DeletePropagationBackground)
	if err != nil || left == nil || !left.Deleting() {
		t.Fatalf("got %v, %v", left, err)
	}
	if err := cluster.RemoveFinalizer(t.Context(), kube.Secrets, left, "hold"); err != nil || cluster.Object(login) != nil {
		t.Errorf("got %v, and the cluster has %v", err, cluster.Object(login))
	}
}

func TestAFrozenCacheLags(t *testing.T) {
	cluster := memory.NewCluster()
	first := mustApply(t, cluster, secret("a", nil))
	cluster.FreezeCache()
	second := mustApply(t, cluster, secret("b", nil))
	lagging, _ := cluster.Child(t.Context(), kube.Secrets, login.Namespace, login.Name)
	cluster.ThawCache()
	current, _ := cluster.Child(t.Context(), kube.Secrets, login.Namespace, login.Name)
	if lagging != first || current != second {
		t.Errorf("the cache had %v, and then %v", lagging, current)
	}
}

func TestAPlanIsReopenedAfterACrash(t *testing.T) {
	for _, applied := range []bool{false, true} {
		facade := v1alpha1.FacadeReference{ObjectReference: v1alpha1.ObjectReference{Version: "v1", Kind: "WebApp", Namespace: "team", Name: "shop"}, UID: "shop"}
		target := memory.NewTarget(memory.NewCluster(), plan.New("webapps-shop", facade))
		target.Hooks = memory.Crash(2, applied)
		if err := target.StoreInventory(t.Context()); err != nil {
			t.Fatal(err)
		}
		target.Set.Inventory.Add(plan.Entry{Ref: login, Version: "v1", Stage: "first"})
		if err := target.StoreInventory(t.Context()); !errors.Is(err, memory.ErrCrashed) {
			t.Fatalf("the second request gives %v", err)
		}
		stored, err := target.StoredPlan()
		if err != nil || (plan.Open(stored).Entry(login).Stage == "first") != applied {
			t.Errorf("with applied %t: got %v, %v", applied, stored, err)
		}
	}
}
