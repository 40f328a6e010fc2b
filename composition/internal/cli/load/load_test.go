package load

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/sandbox"
)

func parse(t *testing.T, lines ...string) []files.Document {
	t.Helper()
	documents, err := files.Parse("f", []byte(strings.Join(lines, "\n---\n")))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return documents
}

func crd(group, kind string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]ss.%[2]s}, `+
		`spec: {group: %[2]s, scope: Cluster, names: {kind: %[3]s, plural: %[1]ss}, versions: [{name: v1, served: true, storage: true, `+
		`schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, strings.ToLower(kind), group, kind)
}

func TestApply(t *testing.T) {
	s, err := sandbox.Start(t.Context(), sandbox.Options{Progress: os.Stderr})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { NewWithT(t).Expect(s.Stop()).To(Succeed()) })
	core := corev1client.NewForConfigOrDie(s.Config())

	t.Run("in any order, twice", func(t *testing.T) {
		g := NewWithT(t)
		documents := parse(t,
			`{apiVersion: example.com/v1, kind: Widget, metadata: {name: w, namespace: ignored}}`,
			`{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: team}}`,
			`{apiVersion: v1, kind: ConfigMap, metadata: {name: b, uid: elsewhere, resourceVersion: "7"}}`,
			`{apiVersion: v1, kind: Namespace, metadata: {name: team}}`,
			`{apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization, resources: [a.yaml]}`,
			`{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, metadata: {name: named}}`,
			crd("example.com", "Widget"))
		var progress strings.Builder
		g.Expect(Apply(t.Context(), s.Config(), documents, &progress)).To(Succeed())
		g.Expect(progress.String()).To(And(HavePrefix("Applied Namespace team\n"), HaveSuffix("Applied Widget w\n")))
		g.Expect(core.ConfigMaps("team").Get(t.Context(), "a", metav1.GetOptions{})).NotTo(BeNil())
		g.Expect(core.ConfigMaps("default").Get(t.Context(), "b", metav1.GetOptions{})).NotTo(BeNil())
		g.Expect(documents[0].Object.GetNamespace()).To(Equal("ignored"))
		g.Expect(Apply(t.Context(), s.Config(), documents, nil)).To(Succeed())
	})

	t.Run("deletes no object that is still named", func(t *testing.T) {
		g := NewWithT(t)
		role := "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: r, namespace: %s}}"
		settings := "{apiVersion: v1, kind: ConfigMap, metadata: {name: moved, namespace: %s}}"
		before := parse(t, fmt.Sprintf(role, "kube-public"), fmt.Sprintf(settings, "kube-public"))
		after := parse(t, fmt.Sprintf(role, "default"), fmt.Sprintf(settings, "default"))
		g.Expect(Apply(t.Context(), s.Config(), before, nil)).To(Succeed())
		var progress strings.Builder
		g.Expect(Delete(t.Context(), s.Config(), before, after, &progress)).To(Succeed())
		g.Expect(progress.String()).To(Equal("Deleted ConfigMap moved\n"))
	})

	t.Run("reports every refusal", func(t *testing.T) {
		err := Apply(t.Context(), s.Config(), parse(t,
			`{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, dta: {}}`,
			`{apiVersion: v1, kind: ConfigMap, metadata: {name: d, namespace: absent}}`), nil)
		NewWithT(t).Expect(err).To(MatchError(MatchRegexp(`^f:1: applying ConfigMap c: .*dta.*\nf:3: .*"absent" not found`)))
	})

	t.Run("applies nothing if a document is incomplete", func(t *testing.T) {
		var progress strings.Builder
		err := Apply(t.Context(), s.Config(), parse(t,
			`{apiVersion: v1, kind: ConfigMap, metadata: {name: e}}`,
			`{apiVersion: a/b/c, kind: ConfigMap}`), &progress)
		g := NewWithT(t)
		g.Expect(err).To(MatchError(MatchRegexp(`^f:3: apiVersion is "a/b/c".*\nf:3: the ConfigMap has no metadata.name`)))
		g.Expect(progress.String()).To(BeEmpty())
	})

	t.Run("names missing kinds and their likely cause", func(t *testing.T) {
		g := NewWithT(t)
		composition := `{apiVersion: composition.google.com/v1, kind: Composition, metadata: {name: broken}, ` +
			`status: {conditions: [{type: Ready, status: "False", message: bad schema}]}}`
		g.Expect(Apply(t.Context(), s.Config(), parse(t, crd("composition.google.com", "Composition"), composition), nil)).To(Succeed())

		err := ApplyWithin(t.Context(), s.Config(), parse(t, composition,
			`{apiVersion: example.com/v1, kind: Gadget, metadata: {name: g}}`,
			`{apiVersion: v1, kind: Deployment, metadata: {name: d}}`), nil, time.Millisecond)
		g.Expect(err).To(MatchError(And(
			ContainSubstring("f:3: the cluster has no kind Gadget in example.com/v1"),
			MatchRegexp(`f:5: .*did you mean Deployment in apps/v1\?`),
			ContainSubstring("f:1: Composition broken is not ready: bad schema"))))
	})

	t.Run("stops waiting with its context", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		err := Apply(ctx, s.Config(), parse(t, `{apiVersion: example.com/v1, kind: Gadget, metadata: {name: g}}`), nil)
		NewWithT(t).Expect(err).To(MatchError(context.Canceled))
	})
}
