package apply

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
)

var (
	shop  = ownerOf(v1alpha1.FacadeReference{ObjectReference: v1alpha1.ObjectReference{Kind: "WebApp", Namespace: "team", Name: "shop"}, Resource: "webapps"}, "webapps-shop")
	login = kube.Secrets.Ref("team", "login")
)

// having returns a live object and its entry with the evidence that the words name.
func having(evidence string) (*kube.Object, plan.Entry) {
	live, entry := kube.NewObject(map[string]any{"apiVersion": "v1", "kind": login.Kind}), plan.Entry{Ref: login}
	labels, annotations := map[string]string{}, map[string]string{}
	for word := range strings.FieldsSeq(evidence) {
		map[string]func(){
			"uid":          func() { entry.UID = "uid" },
			"other-uid":    func() { entry.UID = "other" },
			"fields":       func() { entry.Fields = "f" },
			"other-fields": func() { entry.Fields = "other" },
			"stage":        func() { labels[v1alpha1.LabelStage] = "only" },
			"shard":        func() { labels[v1alpha1.LabelShard] = "other" },
			"keep":         func() { annotations[v1alpha1.AnnotationOnDelete] = "keep" },
			"protected":    func() { labels[v1alpha1.LabelProtected] = "true" },
			"configmap":    func() { live.SetKind("ConfigMap") },
			"namespace":    func() { live.SetKind("Namespace") },
			"restored":     func() { entry.Restored = true },
			"label":        func() { labels[plan.MemberLabel] = shop.setID },
			"other-label":  func() { labels[plan.MemberLabel] = "other" },
			"name":         func() { annotations[v1alpha1.AnnotationOwner] = shop.name },
			"other-name":   func() { annotations[v1alpha1.AnnotationOwner] = "other" },
			"digest":       func() { annotations[v1alpha1.AnnotationDigest] = digestPrefix(login) + "0" },
			"other-digest": func() { annotations[v1alpha1.AnnotationDigest] = digestPrefix(kube.Secrets.Ref("team", "other")) + "0" },
			"shared":       func() { annotations[v1alpha1.AnnotationApply] = "shared" },
			"applied":      func() { live.Managers = []kube.Manager{{Name: shop.manager, Applied: true, Fields: "f"}} },
			"updated":      func() { live.Managers = []kube.Manager{{Name: shop.manager}} },
			"controlled":   func() { live.SetOwnerReferences([]metav1.OwnerReference{{Controller: new(true)}}) },
			"deleting":     func() { live.SetDeletionTimestamp(new(metav1.Unix(1, 0))) },
		}[word]()
	}
	live.SetNamespace(login.Namespace)
	live.SetName(login.Name)
	live.SetUID("uid")
	live.SetLabels(labels)
	live.SetAnnotations(annotations)
	return live, entry
}

func TestOwns(t *testing.T) {
	for _, test := range []struct {
		what, evidence string
		want           bool
	}{
		{"a child without its ownership metadata", "uid", true},
		{"one whose annotation was edited", "uid label other-name", true},
		{"one made just before a crash", "applied label name", true},
		{"and then stripped of its label", "applied name", true},
		{"one of KCC Compositions", "applied label", true},
		{"one after a restore", "restored label", true},
		{"a stranger", "", false},
		{"a stranger in a child's place", "other-uid", false},
		{"a stranger after a restore", "restored", false},
		{"a copy of a child's ownership metadata", "other-uid label name digest updated", false},
		{"a released child", "applied", false},
		{"one that another facade has adopted", "uid applied other-label other-name", false},
		{"another facade's of the same kind", "applied other-label", false},
		{"one of a namesake's Plan", "restored applied label other-name", false},
		{"one with only the name in common", "applied other-label name", false},
	} {
		got := shop.Owns(having(test.evidence))
		if got != test.want {
			t.Errorf("%s: got %t", test.what, got)
		}
	}
}

func TestIsRestoredChild(t *testing.T) {
	for evidence, want := range map[string]bool{"label name digest": true, "label name other-digest": false, "label digest": false, "name digest": false} {
		live, _ := having(evidence)
		if shop.isRestoredChild(live) != want {
			t.Errorf("%s: want %t", evidence, want)
		}
	}
}

func TestMayAdopt(t *testing.T) {
	for evidence, want := range map[string]bool{
		"": true, "applied": true, "label name": true,
		"other-label": false, "other-name": false, "controlled": false, "deleting": false, "shared": false,
	} {
		live, _ := having(evidence)
		if shop.mayAdopt(live) != want || strings.Contains(shop.conflict(live).Error(), "IfUnowned; each of its facades then overwrites") != want {
			t.Errorf("%q: want %t, and the conflict is: %v", evidence, want, shop.conflict(live))
		}
	}
}
