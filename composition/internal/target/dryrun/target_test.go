package dryrun

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/target/memory"
)

func TestGettersSeeTheOverlay(t *testing.T) {
	g := NewWithT(t)
	secret := func(namespace, name, app, from string) *kube.Object {
		return kube.NewObject(object(t, `{apiVersion: v1, kind: Secret, type: `+from+`, metadata: {namespace: `+namespace+`, name: `+name+`, labels: {app: `+app+`}}}`))
	}
	cluster := memory.NewCluster()
	for _, name := range []string{"same", "changed", "deleted", "relabelled", "edited"} {
		cluster.Put(secret("team", name, "web", "cluster"))
	}
	snapshot := &Snapshot{client: cluster.DryRun()}
	_, err := Once(snapshot, groupKey(""), func() ([]kube.Kind, error) { return []kube.Kind{kube.Secrets}, nil })
	g.Expect(err).NotTo(HaveOccurred())

	inputs := map[kube.Ref]*kube.Object{}
	target := &Target{
		Snapshot: snapshot, Overlay: map[kube.Ref]*kube.Object{kube.Secrets.Ref("team", "deleted"): nil},
		Input: func(ref kube.Ref) *kube.Object { return inputs[ref] },
	}
	target.Open(plan.New("plan", v1alpha1.FacadeReference{}), v1alpha1.Operation{}, false)
	for _, name := range []string{"edited", "changed"} {
		inputs[kube.Secrets.Ref("team", name)] = secret("team", name, "web", "input")
	}
	for _, left := range []*kube.Object{
		secret("team", "changed", "web", "overlay"), secret("team", "added", "web", "overlay"),
		secret("team", "relabelled", "db", "overlay"), secret("other", "elsewhere", "web", "overlay"),
	} {
		target.Overlay[left.Ref()] = left
	}

	for name, from := range map[string]string{"same": "cluster", "changed": "overlay", "added": "overlay", "edited": "input"} {
		g.Expect(target.Fetch(t.Context(), kube.Secrets, "team", name)).To(HaveField("Object", HaveKeyWithValue("type", from)), name)
	}
	g.Expect(target.Fetch(t.Context(), kube.Secrets, "team", "deleted")).To(BeNil())

	selected, err := target.Select(t.Context(), kube.Secrets, "team", labels.SelectorFromSet(labels.Set{"app": "web"}))
	g.Expect(err).NotTo(HaveOccurred())
	var names []string
	for _, found := range selected {
		names = append(names, found.GetName())
	}
	g.Expect(names).To(Equal([]string{"added", "changed", "edited", "same"}))
}

func TestRemade(t *testing.T) {
	live := kube.NewObject(object(t, `{spec: {kept: 1, dropped: 2, defaulted: 3}}`))
	got := Remade(live, object(t, `{spec: {kept: 1, dropped: 2}}`), object(t, `{spec: {kept: 4}}`))
	NewWithT(t).Expect(got.Object).To(Equal(object(t, `{spec: {kept: 4, defaulted: 3}}`)))
}
