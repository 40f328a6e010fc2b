package compat

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/target/memory"
)

// oldPlan returns a Plan of KCC Compositions that was written for a facade with this UID.
func oldPlan(facade types.UID) *v1alpha1.Plan {
	return &v1alpha1.Plan{ObjectMeta: metav1.ObjectMeta{
		Namespace: "team", Name: "webapps-shop",
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "WebApp", Name: "shop", UID: facade}},
		Annotations: map[string]string{
			v1alpha1.AnnotationStages:                      "only",
			"applyset.kubernetes.io/contains-group-kinds":  "Gone.example.com,Secret",
			"applyset.kubernetes.io/additional-namespaces": "unused",
		},
	}}
}

func TestTakeOver(t *testing.T) {
	const lists = "list Secret team/, list Secret unused/"
	login := kube.Secrets.Ref("team", "login")
	for name, test := range map[string]struct {
		stored       *v1alpha1.Plan
		manager      string
		forbiddenIn  string
		taken, fails bool
		requests     string
	}{
		"a child":                            {stored: oldPlan("shop"), manager: "webapps-controller", taken: true, requests: lists + ", patch Secret team/login"},
		"an object with a copy of the label": {stored: oldPlan("shop"), manager: "copier", requests: lists},
		"a child from a backup":              {stored: oldPlan("earlier"), manager: "velero", taken: true, requests: lists + ", patch Secret team/login"},
		"no permission in another namespace": {stored: oldPlan("shop"), manager: "webapps-controller", forbiddenIn: "unused", taken: true, requests: lists + ", patch Secret team/login"},
		"no permission in the Plan's":        {stored: oldPlan("shop"), manager: "webapps-controller", forbiddenIn: "team", fails: true, requests: "list Secret team/"},
		"no Plan":                            {manager: "webapps-controller"},
		"a Plan of Segue":                    {stored: &v1alpha1.Plan{Inventory: &v1alpha1.Inventory{}}, manager: "webapps-controller"},
	} {
		cluster := memory.NewCluster()
		_, err := cluster.Apply(t.Context(), kube.Secrets, login.Namespace, login.Name, test.manager, map[string]any{
			"apiVersion": "v1", "kind": "Secret", "metadata": map[string]any{
				"name":            login.Name,
				"labels":          map[string]any{plan.MemberLabel: plan.SetID("team", "webapps-shop"), v1alpha1.LabelStage: "only"},
				"ownerReferences": []metav1.OwnerReference{{APIVersion: v1alpha1.GroupVersion.String(), Kind: "Plan", Name: "webapps-shop", UID: "plan"}},
			},
		})
		if err != nil {
			t.Fatal(err)
		}
		var requests []string
		cluster.Before = func(request memory.Request) error {
			requests = append(requests, request.String())
			if request.Ref.Namespace == test.forbiddenIn {
				return request.Forbidden()
			}
			return nil
		}
		facade := v1alpha1.FacadeReference{
			ObjectReference: v1alpha1.ObjectReference{Group: "example.com", Kind: "WebApp", Namespace: "team", Name: "shop"}, Resource: "webapps", UID: "shop",
		}
		inventory := plan.New("webapps-shop", facade)

		err = TakeOver(t.Context(), memory.NewTarget(cluster, inventory).Set, test.stored, true)
		if (err != nil) != test.fails || strings.Join(requests, ", ") != test.requests {
			t.Errorf("%s: got %v after %q", name, err, requests)
		}
		live := cluster.Object(login)
		if (inventory.Entry(login).UID == live.GetUID()) != test.taken || (len(live.GetOwnerReferences()) == 0) != test.taken || test.taken && !inventory.TakenOver {
			t.Errorf("%s: the entry is %+v, and the owners are %v", name, inventory.Entry(login), live.GetOwnerReferences())
		}
	}
}

func TestReadKCCPlanLooksEverywhere(t *testing.T) {
	stored := oldPlan("shop")
	stored.Annotations = map[string]string{
		v1alpha1.AnnotationStages:                      "two,one",
		"applyset.kubernetes.io/contains-group-kinds":  "Deployment.apps,Secret",
		"applyset.kubernetes.io/additional-namespaces": "a",
	}
	stored.Spec.Stages = map[string]v1alpha1.StageText{
		"removed": {Manifest: "{apiVersion: batch/v1, kind: Job, metadata: {name: x, namespace: b}}"}, "one": {Manifest: "{"},
	}
	stored.Status.Stages = map[string]v1alpha1.StageStatus{"two": {LastApplied: []v1alpha1.ChildStatus{
		{ObjectReference: plan.Reference(kube.Secrets.Ref("c", "x"), "v1")}, {ObjectReference: plan.Reference(kube.Namespaces.Ref("", "x"), "v1")},
	}}}
	got := fmt.Sprint(readKCCPlan(stored))
	if got != "{[two one] [Deployment.apps Job.batch Namespace Secret] [a b c team]}" {
		t.Errorf("got %s", got)
	}
}
