package crdschema

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/conversion"
	"github.com/segue-project/segue/composition/internal/kube"
)

// versions holds the converter of a CRD that Segue converts, and each version's shape and validator.
type versions struct {
	converter  *conversion.Converter
	shapes     map[string]*Shape
	validators map[string]*validator
}

// versionsOf returns nil for a CRD that Segue does not convert.
func versionsOf(crd *apiextensionsv1.CustomResourceDefinition) (*versions, error) {
	converter, err := conversion.New(crd)
	if converter == nil {
		return nil, err
	}
	v := &versions{converter: converter, shapes: map[string]*Shape{}, validators: map[string]*validator{}}
	for _, version := range crd.Spec.Versions {
		v.shapes[version.Name], err = versionShape(crd, version.Name)
		if err == nil && version.Schema != nil && version.Schema.OpenAPIV3Schema != nil {
			v.validators[version.Name], err = newValidator(version.Schema.OpenAPIV3Schema, true)
		}
		if err != nil {
			return nil, err
		}
	}
	return v, nil
}

// unfit says why a facade cannot be rendered in a version.
type unfit struct{ path, what string }

func (u *unfit) Error() string { return u.path + " " + u.what }

// convert returns a facade in a version, if all of it converts and its spec is valid there.
func (v *versions) convert(facade map[string]any, to string) (map[string]any, *unfit) {
	result, err := v.converter.Convert(facade, to)
	if err != nil {
		return nil, &unfit{"spec", fmt.Sprintf("does not convert to %s (%v)", to, err)}
	} else if len(result.Failures) > 0 {
		return nil, &unfit{result.Failures[0].Field(), result.Failures[0].What()}
	}
	converted := runtime.DeepCopyJSON(result.Object)
	defaulting.Default(converted, v.shapes[to].root)
	withoutStatus := maps.Clone(converted)
	delete(withoutStatus, "status")
	if validator := v.validators[to]; validator != nil {
		if errs := validator.validate(withoutStatus); len(errs) > 0 {
			first := firstError(errs)
			return nil, &unfit{first.Field, fmt.Sprintf("is not valid in %s (%s)", to, cause(first))}
		}
	}
	return converted, nil
}

// View is the version of a kind that one revision reads.
type View struct {
	*Shape

	stored  *Shape
	version string
}

// For returns the view that a revision has of facades.
func (s *Shape) For(content v1alpha1.Content) View {
	view := View{Shape: s, stored: s, version: cmp.Or(VersionOf(content), s.version)}
	if s.versions != nil {
		view.Shape = cmp.Or(s.versions.shapes[view.version], s)
	}
	return view
}

// Facade returns a facade of any version as the revision reads it. The API server validates only the
// version of a request, and a field that has not converted looks unset. So the error keeps the
// revision from running, and from pruning what it has made of that field.
func (v View) Facade(facade *kube.Object) (*kube.Object, error) {
	if !slices.Contains(v.stored.served, v.version) {
		return nil, fmt.Errorf("its revision reads the version %s, which is no longer served: list that in previousVersions, or move the facade to a newer revision", v.version)
	}
	versions := v.stored.versions
	if versions == nil {
		return facade, nil
	}
	object := facade.Object
	if facade.GroupVersionKind().Version == v.stored.version {
		// A value whose rule has failed goes through the rule again, which may have been corrected.
		if failure := versions.converter.Unconverted(object); failure != nil {
			written, err := versions.converter.Convert(object, failure.Version())
			if err != nil {
				return nil, err
			}
			object = written.Object
		}
	}
	converted, problem := versions.convert(object, v.version)
	if problem != nil {
		return nil, fmt.Errorf("%w: correct the field, or the conversion", problem)
	}
	read := *facade
	read.Unstructured = &unstructured.Unstructured{Object: converted}
	return &read, nil
}

// Outputs returns a revision's outputs as the stored version names them. undecided names those
// that have no value yet.
func (v View) Outputs(values map[string]any, undecided []string) (map[string]any, []string) {
	if v.Shape.version == v.stored.version || values == nil {
		return values, undecided
	}
	converter := v.stored.versions.converter
	names := slices.Clone(undecided)
	for _, move := range converter.Moves(v.version) {
		if move.To != nil && move.From[0] == "status" && slices.Contains(undecided, move.From[1]) {
			names = append(names, move.To[1])
		}
	}
	return converter.Status(values, v.version), names
}

// InVersion returns a facade as it reads in a version. It returns it as it is if Segue does not convert it.
func (v View) InVersion(version string, facade map[string]any) map[string]any {
	if v.stored.versions != nil {
		if result, err := v.stored.versions.converter.Convert(facade, version); err == nil {
			return result.Object
		}
	}
	return facade
}
