// Package convert rewrites users' files of facades to the current version of their kind.
//
// It writes no file. A text that it returns has been read again, and means what the conversion gives.
package convert

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/internal/conversion"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/kube"
)

// Edit is the new text of one file.
type Edit struct {
	File, Text string
	// Notes tell the user what has changed.
	Notes []string
}

// kind is one that Segue converts.
type kind struct {
	*conversion.Converter

	crd *apiextensionsv1.CustomResourceDefinition
}

// change is what becomes of one facade.
type change struct {
	object map[string]any
	moves  []conversion.Move
}

// Files converts the facades among some documents, by the Compositions and CRDs among them.
func Files(documents []files.Document) ([]Edit, error) {
	kinds, err := kindsIn(documents)
	if err != nil {
		return nil, err
	}
	var names []string
	byFile := map[string][]files.Document{}
	for _, document := range documents {
		if byFile[document.File] == nil {
			names = append(names, document.File)
		}
		byFile[document.File] = append(byFile[document.File], document)
	}
	var edits []Edit
	var errs []error
	for _, name := range names {
		edit, err := convertFile(name, byFile[name], kinds)
		if errs = append(errs, err); edit != nil {
			edits = append(edits, *edit)
		}
	}
	return edits, errors.Join(errs...)
}

func kindsIn(documents []files.Document) (map[schema.GroupKind]kind, error) {
	kinds := map[schema.GroupKind]kind{}
	for _, document := range documents {
		crd, err := definedBy(document.Object)
		var converter *conversion.Converter
		if crd != nil {
			converter, err = conversion.New(crd)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", document.Position(), err)
		} else if converter != nil {
			kinds[schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}] = kind{converter, crd}
		}
	}
	if len(kinds) == 0 {
		return nil, errors.New("the files have no Composition with schema.previousVersions: add it with -f, or its CRD as the cluster has it")
	}
	return kinds, nil
}

// definedBy returns the CRD that an object is or defines, or nil.
func definedBy(object *unstructured.Unstructured) (*apiextensionsv1.CustomResourceDefinition, error) {
	switch object.GroupVersionKind() {
	case kube.CRDs.GroupVersionKind:
		crd := &apiextensionsv1.CustomResourceDefinition{}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, crd); err != nil {
			return nil, err
		}
		return crd, nil
	case kube.Compositions.GroupVersionKind:
		var composition v1alpha1.Composition
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &composition); err != nil || !crdschema.Defines(composition.Spec) {
			return nil, err
		}
		return crdschema.ForComposition(composition.Spec)
	}
	return nil, nil
}

// convertFile returns nil if the file has nothing to convert.
func convertFile(name string, documents []files.Document, kinds map[schema.GroupKind]kind) (*Edit, error) {
	edit := &Edit{File: name}
	var changes []change
	var wanted []map[string]any
	for _, document := range documents {
		gvk := document.Object.GroupVersionKind()
		k, ok := kinds[gvk.GroupKind()]
		if !ok || gvk.Version == k.Current() {
			wanted = append(wanted, document.AsWritten())
			continue
		}
		title := fmt.Sprintf("%s: %s %s", document.Position(), gvk.Kind, document.Object.GetName())
		object, err := k.convert(document.Object)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", title, err)
		}
		note := fmt.Sprintf("%s goes from %s to %s", title, gvk.Version, k.Current())
		for _, move := range k.Moves(gvk.Version) {
			if _, isSet, _ := unstructured.NestedFieldNoCopy(document.Object.Object, move.From...); isSet && move.To == nil {
				note += ", without " + move.From.String()
			}
		}
		edit.Notes, wanted, changes = append(edit.Notes, note), append(wanted, object), append(changes, change{object, k.Moves(gvk.Version)})
	}
	if len(changes) == 0 {
		return nil, nil
	}
	var err error
	edit.Text, err = files.Rewrite(name, func(root *yaml.Node) bool {
		before := len(changes)
		for _, node := range objectsIn(root) {
			gvk := schema.FromAPIVersionAndKind(scalarAt(node, "apiVersion"), scalarAt(node, "kind"))
			if k, ok := kinds[gvk.GroupKind()]; ok && gvk.Version != k.Current() && len(changes) > 0 {
				changes[0].applyTo(node)
				changes = changes[1:]
			}
		}
		return len(changes) < before
	})
	if err != nil {
		return nil, err
	}
	written, err := files.Parse(name, []byte(edit.Text))
	if err != nil || !slices.EqualFunc(written, wanted, func(document files.Document, object map[string]any) bool {
		return reflect.DeepEqual(document.Object.Object, object)
	}) {
		return nil, fmt.Errorf("%s cannot be rewritten so that it means the same, as when a field that moves has a YAML anchor: write the value out", name)
	}
	return edit, nil
}

// convert refuses a field that the facade's version does not have, which would be lost without a word.
func (k kind) convert(facade *unstructured.Unstructured) (map[string]any, error) {
	admission, err := crdschema.NewAdmission(k.crd, facade.GroupVersionKind().Version)
	if err != nil {
		return nil, err
	}
	if unknown, _ := admission.Admit(facade.DeepCopy().Object); len(unknown) > 0 {
		return nil, fmt.Errorf("%s is not in the schema of %s: correct it, or remove it", unknown[0], facade.GroupVersionKind().Version)
	}
	return k.Authored(facade.Object)
}
