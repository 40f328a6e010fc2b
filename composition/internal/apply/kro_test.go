package apply

import (
	"strings"
	"testing"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compat/kro"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
)

func TestDecideOnAChildOfKro(t *testing.T) {
	heir := shop
	heir.instance = kro.InstanceOf(kube.Ref{Kind: "App", Namespace: "team", Name: "shop"}, "instance")
	_, setID, _ := strings.Cut(heir.instance.Selector(), "=")
	for name, test := range map[string]struct {
		owner       Owner
		options     Options
		mode        manifest.Mode
		annotations map[string]string
		want        Step
	}{
		"with takeOverFrom":       {owner: heir, want: StepInherit},
		"applied once":            {owner: heir, mode: manifest.Once, want: StepInherit},
		"without takeOverFrom":    {owner: shop, want: StepConflict},
		"with adoption only":      {owner: shop, options: Options{Adoption: v1alpha1.AdoptionIfUnowned}, want: StepConflict},
		"in an onDelete stage":    {owner: heir, options: Options{MakesOnlyNew: true}, want: StepConflict},
		"rendered as shared":      {owner: heir, mode: manifest.Shared, want: StepNone},
		"created as shared":       {owner: heir, annotations: map[string]string{v1alpha1.AnnotationApply: string(manifest.Shared)}, want: StepConflict},
		"named by another facade": {owner: heir, annotations: map[string]string{v1alpha1.AnnotationOwner: "App team/other"}, want: StepConflict},
	} {
		live := kube.NewObject(map[string]any{"metadata": map[string]any{
			"uid": "child", "managedFields": []any{map[string]any{"manager": kro.Manager, "operation": "Apply"}},
		}})
		live.SetLabels(map[string]string{"kro.run/instance-id": "instance", plan.MemberLabel: setID})
		live.SetAnnotations(test.annotations)
		got := Decide(desiredLogin(manifest.Policy{Mode: test.mode}), live, plan.Entry{}, test.owner, test.options)
		if got.Step != test.want {
			t.Errorf("%s: got %+v, want %s", name, got, test.want)
		}
	}
}
