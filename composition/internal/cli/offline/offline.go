// Package offline does with a user's files what a cluster and the controller would do with
// them: it admits objects, compiles Compositions and renders facades.
//
// Its invariants:
//   - It repeats no decision of theirs. Admission is the API server's own code, and the stages
//     run in the pipeline, against an in-memory target.
//   - It contacts no cluster.
//   - A render makes up no value. Where only a cluster has one, it reports a missing value.
//     Only the permission analysis, which looks for kinds and not for values, fills them in.
//   - A problem has its position in the user's files, which comes from a path or a line, and
//     never from the wording of one of Segue's messages.
package offline

import (
	"cmp"
	"context"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/compiler/registration"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
)

// Project is a set of files. It is a compiler.Library of what they hold, and is
// not safe for concurrent use.
type Project struct {
	// Compositions holds those that the API server would take, in the files' order.
	Compositions []*Composition

	// documents holds every object. Those of Segue's kinds have their defaults.
	documents []files.Document
	kinds     *kinds
}

// Composition is one of the files' Compositions.
type Composition struct {
	*v1alpha1.Composition

	Document files.Document

	project *Project
	// The rest is set by Project.Compile. program is nil if anything is wrong.
	kind    kube.Kind
	program *compiler.Program
	// definition is nil if the CRD is not in the files.
	definition *Definition
	// shape checks the outputs. It is made on first use.
	shape *crdschema.Shape
}

// Load admits the objects of Segue's own kinds, and learns the kinds that the
// files define. It does not change the documents.
func Load(documents []files.Document) (*Project, diag.List) {
	p := &Project{kinds: newKinds()}
	var problems diag.List
	seen := map[kube.Ref]files.Document{}
	for _, document := range documents {
		gvk := document.Object.GroupVersionKind()
		if !IsOwn(gvk.GroupKind()) && gvk.GroupKind() != kube.CRDs.GroupKind() {
			p.documents = append(p.documents, document)
			problems = append(problems, checkGroup(document)...)
			continue
		}
		ref := kube.RefOf(document.Object)
		if ref.Kind == "Composition" {
			ref.Namespace = ""
		}
		if first, ok := seen[ref]; ok {
			if !reflect.DeepEqual(first.Object, document.Object) {
				problems = append(problems, errorAt(diag.DuplicateObject, document.Source, "%s is also at %s: remove one, or rename it", ref, first.Position()))
			}
			continue
		}
		seen[ref] = document
		problems = append(problems, p.add(document)...)
	}
	// This takes a second loop, because any of the files may add a kind to Segue's group.
	for _, document := range p.documents {
		if document.Object.GroupVersionKind().Group == v1alpha1.GroupVersion.Group {
			problems = append(problems, p.checkKind(document)...)
		}
	}
	return p, problems
}

// checkGroup finds a Composition that would be ignored for a typo in its apiVersion.
func checkGroup(document files.Document) diag.List {
	spec, _ := document.Object.Object["spec"].(map[string]any)
	if document.Object.GetKind() != "Composition" || spec["expanders"] == nil {
		return nil
	}
	return diag.List{errorAt(diag.UnknownKind, document.Source.Field("apiVersion"), "a Composition's apiVersion is %s", v1alpha1.GroupVersion)}
}

func (p *Project) checkKind(document files.Document) diag.List {
	if _, err := p.kinds.find(document.Object.GroupVersionKind()); err != nil {
		return diag.List{errorAt(diag.UnknownKind, document.Source.Field("kind"), "%v", kube.SuggestKind(err))}
	}
	return nil
}

// add admits a CRD or an object of one of Segue's kinds, and learns the kind that it defines.
func (p *Project) add(document files.Document) diag.List {
	gvk := document.Object.GroupVersionKind()
	if gvk.GroupKind() == kube.CRDs.GroupKind() {
		crd, err := decodeCRD(document.Object.Object)
		if err != nil {
			return diag.List{errorAt(diag.ObjectRefused, document.Source, "%s: %v", kube.RefOf(document.Object), err)}
		}
		p.kinds.define(crd, document.Source)
		return nil
	}
	problems := p.checkKind(document)
	if problems != nil {
		return problems
	}
	admitted, problems := p.kinds.definition(gvk.GroupKind()).admit(document, metav1.NamespaceDefault)
	if problems.Failed() {
		return problems
	}
	if admitted.GetNamespace() != "" {
		admitted.SetNamespace(document.Object.GetNamespace()) // an object that names none is found in any
	}
	document.Object = admitted
	p.documents = append(p.documents, document)

	var err error
	switch gvk.Kind {
	case "Composition":
		composition := &Composition{Composition: &v1alpha1.Composition{}, Document: document, project: p}
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(admitted.Object, composition.Composition)
		if err == nil {
			p.Compositions = append(p.Compositions, composition)
		}
	case "Facade":
		err = p.addFacadeKind(document)
	case registration.Kind.Kind:
		group, _, _ := unstructured.NestedString(admitted.Object, "spec", "config", "group")
		kind, _, _ := unstructured.NestedString(admitted.Object, "spec", "config", "kind")
		p.kinds.registered = append(p.kinds.registered, runtimeschema.GroupKind{Group: group, Kind: kind})
	}
	if err != nil {
		problems = append(problems, errorAt(diag.InvalidSchema, document.Source.Field("spec").At(diag.PathOf(err)), "%v", err))
	}
	return problems
}

func (p *Project) addFacadeKind(document files.Document) error {
	var facade v1alpha1.Facade
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(document.Object.Object, &facade); err != nil {
		return err
	}
	crd, err := crdschema.ForFacade(facade.Spec)
	if err == nil {
		p.kinds.define(crd, document.Source)
	}
	return err
}

// Expander implements compiler.Library.
func (p *Project) Expander(ctx context.Context, name, version string) (compiler.Expander, error) {
	ref := registration.Ref(name)
	live, _ := p.Object(ctx, registration.Kind.GroupVersionKind, ref.Namespace, ref.Name)
	expander, err := registration.Choose(ctx, p, live, name, version)
	if err == nil {
		expander.Expander = inspectingExpander{expander.Expander}
	}
	return expander, err
}

// Object implements compiler.Library. An object that names no namespace is found
// in any, since that is often left to kubectl or kustomize.
func (p *Project) Object(_ context.Context, kind runtimeschema.GroupVersionKind, namespace, name string) (*kube.Object, error) {
	document, found := lookUp(p.documents, kube.Ref{Group: kind.Group, Kind: kind.Kind, Namespace: namespace, Name: name})
	if !found {
		return nil, nil
	}
	return stored(document, namespace), nil
}

// lookUp finds an object among documents. It prefers an object of the namespace to one that names none.
func lookUp(documents []files.Document, wanted kube.Ref) (best files.Document, found bool) {
	for _, document := range documents {
		ref := kube.RefOf(document.Object)
		if ref == wanted {
			return document, true
		}
		ref.Namespace = cmp.Or(ref.Namespace, wanted.Namespace)
		if ref == wanted && !found {
			best = document
			found = true
		}
	}
	return best, found
}

// stored returns a copy of an object as a cluster would give it back.
func stored(document files.Document, namespace string) *kube.Object {
	object := kube.NewObject(document.Object.DeepCopy().Object)
	object.SetNamespace(namespace)
	if object.GroupVersionKind() == kube.Secrets.GroupVersionKind {
		encodeStringData(object.Object)
	}
	return object
}
