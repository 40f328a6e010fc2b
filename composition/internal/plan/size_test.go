package plan

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/internal/limits"
)

// manySecrets returns 1,900 objects whose names have a length.
func manySecrets(prefix string, length int) []*manifest.Object {
	names := make([]string, 1900)
	for i := range names {
		names[i] = fmt.Sprintf("%s%0*d", prefix, length-len(prefix), i)
	}
	return rendered(names...)
}

// applyAll does to an inventory what a stage does, and returns the status that lists the objects.
func applyAll(inv *Inventory, objects []*manifest.Object) v1alpha1.PlanStatus {
	inv.Record("one", objects)
	var children []v1alpha1.ChildStatus
	for _, object := range objects {
		child := v1alpha1.ChildStatus{
			ObjectReference: Reference(object.Ref, "v1"), Status: "Applied", Health: v1alpha1.Healthy,
			UID: types.UID(kube.Digest(object.Name) + "-uid"), Fields: kube.Digest(object.Ref), Digest: strings.Repeat("d", 41),
		}
		inv.RecordLive(object.Ref, child.UID, child.Fields)
		children = append(children, child)
	}
	return v1alpha1.PlanStatus{Stages: map[string]v1alpha1.StageStatus{"one": {LastApplied: children}}}
}

func TestRenamingFitsOrIsRefused(t *testing.T) {
	for length, wantRenders := range map[int]int{20: 5, 100: 3, 245: 2, 600: 1, 700: 0} {
		inv := New("webapps-shop", facadeWith("facade"))
		var stored *v1alpha1.Plan
		for render := 0; ; render++ {
			objects := manySecrets(fmt.Sprint(render, "-"), length)
			if err := inv.MakeRoomFor(objects); err != nil {
				if !errors.Is(err, limits.ErrInventory) || render != wantRenders {
					t.Errorf("names of %d characters, after %d renders: %v", length, render, err)
				}
				break
			}
			status := applyAll(inv, objects)
			stored = inv.ToPlan(stored, true)
			inv.FitStatus(&status)
			if !HasRoomForStatus(stored, status) {
				t.Fatalf("names of %d characters, render %d: the Plan has %d bytes", length, render, jsonSize(stored)+jsonSize(status))
			}

			stored.Status = status
			inv = Open(stored)
			last := objects[len(objects)-1].Ref
			if inv.Entry(last).Fields != kube.Digest(last) || inv.Entry(last).UID == "" {
				t.Errorf("names of %d characters, render %d: the last child would be applied again", length, render)
			}
			if inv.MakeRoomFor(objects) != nil || inv.ToPlan(stored, true) != nil {
				t.Errorf("names of %d characters, render %d: the same render is refused, or stored again", length, render)
			}
		}
	}
}

func TestManyCompletedJobsLoseTheirStatuses(t *testing.T) {
	inv := New("webapps-shop", facadeWith("facade"))
	objects := manySecrets("job-", 20)
	applyAll(inv, objects)
	status := &apiextensionsv1.JSON{Raw: fmt.Appendf(nil, `{"note":%q}`, strings.Repeat("x", 700))}
	for i, object := range objects {
		inv.RecordJobOutcome(object.Ref, &v1alpha1.FinishedJob{Digest: "digest", Status: status, NoTTL: i > 0})
	}
	inv = Open(inv.ToPlan(nil, true))
	if inv.ExceedsLimit() || inv.Entry(objects[1].Ref).Finished.Digest != "digest" {
		t.Error("the completions are not stored within the limit")
	}
	if inv.Entry(objects[0].Ref).Finished.Status != status {
		t.Error("a Job with a TTL has lost its status")
	}
}
