package render

import (
	"context"
	"errors"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/redact"
	"github.com/segue-project/segue/expanders"
)

// changingCluster gives other answers after each change. It serves the kind Widget after the first.
type changingCluster struct {
	Cluster

	changes int
	down    bool
}

func (c *changingCluster) Version(context.Context) (string, error) {
	if c.down {
		return "", errors.New("the server is down")
	}
	return fmt.Sprint("v1.34.", c.changes), nil
}

func (c *changingCluster) APIs(context.Context) ([]string, error) {
	return []string{fmt.Sprint("example.com/v", c.changes)}, nil
}

func (c *changingCluster) Kind(_ context.Context, gvk schema.GroupVersionKind) (kube.Kind, error) {
	if gvk.Kind == "Widget" && c.changes == 0 {
		return kube.Kind{}, &kube.UnknownKindError{Kind: gvk}
	}
	return kube.Kind{GroupVersionKind: gvk, Namespaced: true}, nil
}

func (c *changingCluster) Fetch(context.Context, kube.Kind, string, string) (*kube.Object, error) {
	return kube.NewObject(map[string]any{"data": fmt.Sprint(c.changes)}), nil
}

func (c *changingCluster) Select(ctx context.Context, kind kube.Kind, namespace string, _ labels.Selector) ([]*kube.Object, error) {
	object, err := c.Fetch(ctx, kind, namespace, "")
	return []*kube.Object{object}, err
}

func (c *changingCluster) IsFacade(kind kube.Kind) bool {
	return kind.Kind == "Nested" && c.changes > 0
}

// printsRead is a program that prints the data of the object which a query finds.
type printsRead expanders.Query

func (p printsRead) Evaluate(ctx context.Context, input expanders.Input) (expanders.Result, error) {
	found, err := input.Reader.Read(ctx, expanders.Query(p))
	if err != nil {
		return expanders.Result{}, err
	}
	return expanders.Result{Manifests: fmt.Appendf(nil, "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: %q}}", found[0]["data"])}, nil
}

func TestTheChecksOfARenderSeeItsCluster(t *testing.T) {
	object := func(kind, value string) string {
		return "apiVersion: example.com/v1\nkind: " + kind + "\nmetadata: {name: a}\nspec:\n  a: " + value
	}
	for name, stage := range map[string]*compiler.Stage{
		"a kind":            stageOf(t, "jinja2", object("Widget", "b")),
		"a kind of facades": stageOf(t, "jinja2", object("Nested", "b")),
		"the version":       stageOf(t, "helm", object("Thing", "{{ .Capabilities.KubeVersion.Version }}")),
		"the APIs":          stageOf(t, "helm", object("Thing", `{{ .Values.facade.spec.text | quote }}{{ if .Capabilities.APIVersions.Has "example.com/v0" }}`+"\n  b: c{{ end }}")),
		"an object":         {Program: printsRead{Kind: "ConfigMap", Namespace: "shop", Name: "a"}},
		"a list":            {Program: printsRead{Kind: "ConfigMap", Namespace: "shop", Selector: "a=b"}},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			cluster := &changingCluster{}
			r := &Renderer{
				Program: &compiler.Program{Resource: "apps"}, Cluster: cluster, Secrets: &redact.Secrets{},
				Facade: objectOf(t, "example.com/v1", "App", "web", `spec: {text: "a: b\nc: d"}`),
			}
			request := Request{Stage: stage, Scope: NewScope(nil)}
			first, problem := r.Render(t.Context(), request)
			g.Expect(problem).NotTo(HaveOccurred())

			cluster.changes++
			g.Expect(r.Validate(t.Context(), request, first, func() bool { return true })).To(Succeed())

			next, problem := r.Render(t.Context(), request)
			g.Expect(problem).NotTo(HaveOccurred())
			g.Expect(compareRenders(stage, first, next)).To(HaveOccurred(), "the next render is to see the change")
		})
	}
}

func TestASnapshotKeepsNoFailure(t *testing.T) {
	g := NewWithT(t)
	cluster := &changingCluster{down: true}
	s := &snapshot{Cluster: cluster}
	g.Expect(s.Version(t.Context())).Error().To(HaveOccurred())
	cluster.down = false
	g.Expect(s.Version(t.Context())).To(Equal("v1.34.0"))
}
