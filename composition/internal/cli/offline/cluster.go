package offline

import (
	"bytes"
	"context"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/target/memory"
)

// simulatedCluster is what a facade and the facades nested in it share: an in-memory
// cluster, and what the user's files say about the real one.
type simulatedCluster struct {
	options Options
	project *Project
	// kinds has the project's kinds, and those of the CRDs that are observed or rendered.
	kinds *kinds
	store *memory.Cluster
	// applied names the objects that some stage has applied. The store has observed ones too.
	applied map[kube.Ref]bool
	// partial holds the objects that may be without what a real cluster adds, such as a
	// status. The key is the address of the content, by which a stage's input leads back here.
	partial  map[uintptr]*kube.Object
	problems diag.List
}

func newSimulatedCluster(project *Project, options Options) *simulatedCluster {
	c := &simulatedCluster{
		options: options, project: project, kinds: project.kinds.clone(), store: memory.NewCluster(),
		applied: map[kube.Ref]bool{}, partial: map[uintptr]*kube.Object{},
	}
	for _, document := range options.Observed {
		if document.Object.GetName() == "" {
			c.problems = append(c.problems, errorAt(diag.ObjectRefused, document.Source, "the observed %s has no metadata.name: give it one", document.Object.GetKind()))
		}
		c.learnKind(document.Object.Object, document.Source)
	}
	return c
}

// learnKind defines the kind of an object that is a CRD, unless the kind is defined already.
func (c *simulatedCluster) learnKind(object map[string]any, source files.Source) {
	if object["kind"] != kube.CRDs.Kind {
		return
	}
	crd, err := decodeCRD(object)
	if err == nil && c.kinds.named(crd.Name) == nil {
		c.kinds.define(crd, source)
	}
}

// learnKinds defines the kinds of the CRDs in a rendered text, before its other objects are
// given a namespace. The controller would wait for those CRDs to be established.
func (c *simulatedCluster) learnKinds(text []byte, source files.Source) {
	if !bytes.Contains(text, []byte(kube.CRDs.Kind)) {
		return
	}
	documents, _ := manifest.Parse(text) // the pipeline reports the error
	for _, document := range documents {
		for _, object := range document.Objects {
			c.learnKind(object, source)
		}
	}
}

// markPartial records that a real cluster may have more fields of an object.
func (c *simulatedCluster) markPartial(object *kube.Object) {
	c.partial[address(object.Object)] = object
}

func address(content map[string]any) uintptr { return reflect.ValueOf(content).Pointer() }

// observed returns a copy of the observed state of an object, or nil.
func (c *simulatedCluster) observed(ref kube.Ref) *kube.Object {
	document, found := lookUp(c.options.Observed, ref)
	if !found {
		return nil
	}
	return stored(document, ref.Namespace)
}

// loadObserved puts the observed state of an object into the store, unless that has the
// object already. It cannot be done beforehand, because an observed object that names no
// namespace is in whichever one is read.
func (c *simulatedCluster) loadObserved(ref kube.Ref) {
	if c.store.Object(ref) != nil {
		return
	}
	observed := c.observed(ref)
	if observed != nil {
		c.store.Put(observed)
	}
}

// fetch returns an object as it was applied or else observed, or nil.
func (c *simulatedCluster) fetch(ctx context.Context, kind kube.Kind, namespace, name string) (*kube.Object, error) {
	c.loadObserved(memory.RefOf(kind, namespace, name))
	return c.store.Fetch(ctx, kind, namespace, name)
}

// selectObjects is fetch for a selector. An empty namespace selects the objects that have none.
func (c *simulatedCluster) selectObjects(ctx context.Context, kind kube.Kind, namespace string, selector labels.Selector) ([]*kube.Object, error) {
	for _, document := range c.options.Observed {
		if document.Object.GroupVersionKind().GroupKind() == kind.GroupKind() {
			c.loadObserved(memory.RefOf(kind, namespace, document.Object.GetName()))
		}
	}
	objects, err := c.store.Select(ctx, kind, namespace, selector)
	return slices.DeleteFunc(objects, func(object *kube.Object) bool { return namespace == "" && object.GetNamespace() != "" }), err
}

// apis lists the group versions and kinds that are built in, defined or observed.
func (c *simulatedCluster) apis() []string {
	served := slices.Clone(kube.StableKinds())
	for kind, definition := range c.kinds.defined {
		for _, version := range definition.CRD.Spec.Versions {
			if version.Served {
				served = append(served, kind.WithVersion(version.Name))
			}
		}
	}
	for _, document := range c.options.Observed {
		served = append(served, document.Object.GroupVersionKind())
	}
	var apis []string
	for _, gvk := range served {
		apis = append(apis, gvk.GroupVersion().String(), gvk.GroupVersion().String()+"/"+gvk.Kind)
	}
	slices.Sort(apis)
	return slices.Compact(apis)
}
