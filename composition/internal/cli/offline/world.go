package offline

import (
	"bytes"
	"context"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-base/version"

	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
)

// world stands in for the cluster of one facade and those nested in it.
type world struct {
	Options

	project *Project
	kinds   *kinds
	// applied holds what stands in for each applied object.
	applied map[kube.Ref]*kube.Object
	// partial holds those of them that may lack what a cluster adds, by the address of their content.
	partial  map[uintptr]*kube.Object
	problems diag.List
}

func newWorld(project *Project, options Options) *world {
	w := &world{Options: options, project: project, kinds: project.kinds.clone(), applied: map[kube.Ref]*kube.Object{}, partial: map[uintptr]*kube.Object{}}
	for _, document := range options.Observed {
		if document.Object.GetName() == "" {
			w.problems = append(w.problems, faultAt(document.Source, "the observed %s has no metadata.name: give it one", document.Object.GetKind()))
		}
		w.learnKind(document.Object.Object, document.Source)
	}
	return w
}

// learnKind takes note of an object that is the CRD of a kind not yet known.
func (w *world) learnKind(object map[string]any, source files.Source) {
	if object["kind"] != kube.CRDs.Kind {
		return
	}
	if crd, err := decodeCRD(object); err == nil && w.kinds.named(crd.Name) == nil {
		w.kinds.define(crd, source)
	}
}

// learnKinds takes note of the CRDs in a render, before its other objects are given
// a namespace. The controller would wait for them.
func (w *world) learnKinds(text []byte, source files.Source) {
	if !bytes.Contains(text, []byte(kube.CRDs.Kind)) {
		return
	}
	documents, _ := manifest.Parse(text) // the pipeline reports a fault
	for _, document := range documents {
		for _, object := range document.Objects {
			w.learnKind(object, source)
		}
	}
}

func address(content map[string]any) uintptr { return reflect.ValueOf(content).Pointer() }

// observed returns a copy of the observed state of an object, or nil.
func (w *world) observed(ref kube.Ref) *kube.Object {
	document, found := lookUp(w.Observed, ref)
	if !found {
		return nil
	}
	return stored(document, ref.Namespace)
}

// find returns an object as it would be now, or nil.
func (w *world) find(ref kube.Ref) *kube.Object {
	if object := w.applied[ref]; object != nil {
		return object
	}
	return w.observed(ref)
}

// refIn names an object. Of a kind that is only assumed, any namespace is believed.
func refIn(kind kube.Kind, namespace, name string) kube.Ref {
	kind.Namespaced = kind.Namespaced || kind.Assumed
	return kind.Ref(namespace, name)
}

// matching is find for a selector. The objects are sorted by name.
func (w *world) matching(kind kube.Kind, namespace string, selector labels.Selector) []*kube.Object {
	names := map[string]bool{}
	for ref := range w.applied {
		names[ref.Name] = true
	}
	for _, document := range w.Observed {
		names[document.Object.GetName()] = true
	}
	var selected []*kube.Object
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if object := w.find(refIn(kind, namespace, name)); object != nil && selector.Matches(labels.Set(object.GetLabels())) {
			selected = append(selected, object)
		}
	}
	return selected
}

// Version implements expanders.Cluster with the Kubernetes whose kinds are built in.
func (w *world) Version(context.Context) (string, error) {
	return "v" + version.DefaultKubeBinaryVersion + ".0", nil
}

// APIs implements expanders.Cluster.
func (w *world) APIs(context.Context) ([]string, error) {
	served := slices.Clone(stableKinds())
	for kind, d := range w.kinds.defined {
		for _, v := range d.CRD.Spec.Versions {
			if v.Served {
				served = append(served, kind.WithVersion(v.Name))
			}
		}
	}
	for _, document := range w.Observed {
		served = append(served, document.Object.GroupVersionKind())
	}
	var apis []string
	for _, gvk := range served {
		apis = append(apis, gvk.GroupVersion().String(), gvk.GroupVersion().String()+"/"+gvk.Kind)
	}
	slices.Sort(apis)
	return slices.Compact(apis), nil
}

// IsFacade implements pipeline.Target.
func (w *world) IsFacade(kind kube.Kind) bool { return w.project.serving(kind.GroupKind()) != nil }
