package plan

import (
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
)

// A release that named either otherwise would not find its Plans and children.
func TestNamesAndIDsAreTheSameInEveryRelease(t *testing.T) {
	got := Names("webapps", shop)
	if !slices.Equal(got, []string{"webapps-shop", "webapps-shop-2fdf821eb0"}) {
		t.Errorf("got %v", got)
	}
	hash := sha256.Sum256([]byte("webapps-shop.team.Plan.composition.google.com"))
	if got, want := SetID("team", "webapps-shop"), "applyset-"+base64.RawURLEncoding.EncodeToString(hash[:])+"-v1"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestLongNamesAreValidAndDiffer(t *testing.T) {
	stem := strings.Repeat("a.", 126)
	names := append(Names("webapps", kube.Ref{Name: stem + "a"}), Names("webapps", kube.Ref{Name: stem + "b"})...)
	if len(names) != 2 || names[0] == names[1] || len(validation.IsDNS1123Subdomain(names[0])) > 0 {
		t.Errorf("got %v", names)
	}
}

func inheritedFrom(owners ...metav1.OwnerReference) *v1alpha1.Plan {
	return &v1alpha1.Plan{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "webapps-shop", OwnerReferences: owners}}
}

func TestBelongsTo(t *testing.T) {
	namesake, clusterScoped := shop, shop
	namesake.Group, clusterScoped.Namespace = "example.org", ""
	owner := metav1.OwnerReference{APIVersion: "example.com/v1", Kind: "WebApp", Name: "shop"}
	for name, test := range map[string]struct {
		stored *v1alpha1.Plan
		facade kube.Ref
		want   bool
	}{
		"by its inventory":             {storedPlan(), shop, true},
		"a namesake's":                 {storedPlan(), namesake, false},
		"inherited":                    {inheritedFrom(owner), shop, true},
		"inherited by a namesake":      {inheritedFrom(owner), namesake, false},
		"inherited without an owner":   {inheritedFrom(), shop, true},
		"with a stranger as its owner": {inheritedFrom(metav1.OwnerReference{Name: "other"}), shop, false},
		"never for cluster scope":      {inheritedFrom(), clusterScoped, false},
	} {
		got := BelongsTo(test.stored, test.facade)
		if got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
