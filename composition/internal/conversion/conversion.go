// Package conversion converts facades between the versions of their kind. The webhook, the
// reconcilers and the commands all use it.
//
// Its invariants:
//   - It makes no request, and changes no object that it is given.
//   - A CRD holds all that a conversion needs: the schemas, and the rules in an annotation.
//   - A spec that is converted to any version and back is the same as before.
//   - It adds no default. Server-side apply converts parts of objects, and would keep a field that it is to remove.
//   - A rule that fails does not fail the conversion, since that would fail a whole list.
package conversion

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/segue-project/segue/api/v1alpha1"
)

// AnnotationRules holds, on a CRD, the conversions of each previous version as JSON.
const AnnotationRules = "compositions.google.com/conversions"

// Converter converts the facades of one CRD. It is safe for concurrent use.
type Converter struct {
	group string
	// current is the stored version. Every conversion goes through it.
	current  *version
	versions map[string]*version
}

type version struct {
	name string
	root *structuralschema.Structural
	// up leads to the current version, and down from it. The current version has neither.
	up, down *mapping
}

// New returns nil for a CRD that Segue does not convert. An error in a rule is a *RuleError.
func New(crd *apiextensionsv1.CustomResourceDefinition) (*Converter, error) {
	encoded := crd.Annotations[AnnotationRules]
	if encoded == "" {
		return nil, nil
	}
	var declared map[string][]v1alpha1.Conversion
	if err := json.Unmarshal([]byte(encoded), &declared); err != nil {
		return nil, fmt.Errorf("reading the annotation %s of the CRD %s: %w", AnnotationRules, crd.Name, err)
	}
	c := &Converter{group: crd.Spec.Group, versions: map[string]*version{}}
	for _, served := range crd.Spec.Versions {
		root, err := structuralOf(served)
		if err != nil {
			return nil, fmt.Errorf("reading version %s of the CRD %s: %w", served.Name, crd.Name, err)
		}
		c.versions[served.Name] = &version{name: served.Name, root: root}
		if served.Storage {
			c.current = c.versions[served.Name]
		}
	}
	if c.current == nil {
		return nil, fmt.Errorf("the CRD %s has no storage version", crd.Name)
	}
	for _, name := range c.Previous() {
		if err := c.versions[name].compile(c.current, declared[name]); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func structuralOf(served apiextensionsv1.CustomResourceDefinitionVersion) (*structuralschema.Structural, error) {
	props := &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}
	if served.Schema != nil {
		props = cmp.Or(served.Schema.OpenAPIV3Schema, props)
	}
	var internal apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(props, &internal, nil); err != nil {
		return nil, err
	}
	return structuralschema.NewStructural(&internal)
}

// Current names the version in which facades are stored.
func (c *Converter) Current() string { return c.current.name }

// Previous names the other versions, in order.
func (c *Converter) Previous() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.versions)), func(name string) bool { return name == c.current.name })
}

// Result is a converted facade.
type Result struct {
	// Object shares parts with the facade that was given.
	Object map[string]any
	// Failures lists the rules that have failed on the spec. Each has left its field unset.
	Failures []*Failure
}

// Convert returns a facade in another version.
func (c *Converter) Convert(object map[string]any, to string) (Result, error) {
	from, err := c.versionOf(object)
	if err != nil {
		return Result{}, err
	}
	target := c.versions[to]
	if target == nil {
		return Result{}, c.unknown(to)
	}
	result := Result{Object: object}
	if from != target && from != c.current {
		result, err = c.step(result, from.up, from.down)
	}
	if err == nil && from != target && target != c.current {
		if from != c.current {
			result.Object = c.current.withDefaults(result.Object)
		}
		result, err = c.step(result, target.down, target.up)
	}
	return result, err
}

func (c *Converter) versionOf(object map[string]any) (*version, error) {
	apiVersion, _ := object["apiVersion"].(string)
	from := c.versions[strings.TrimPrefix(apiVersion, c.group+"/")]
	if from == nil {
		return nil, c.unknown(apiVersion)
	}
	return from, nil
}

func (c *Converter) unknown(name string) error {
	return fmt.Errorf("the kind has no version %q: it has %s", name, strings.Join(slices.Sorted(maps.Keys(c.versions)), ", "))
}

// step converts by one mapping. It restores what was saved for the target, and saves what the
// way back would not give.
func (c *Converter) step(from Result, there, back *mapping) (Result, error) {
	saved := savedIn(from.Object)
	object, failures := there.apply(from.Object)
	there.to.prune(object)
	unconverted := saved[there.to.name].restoreSpec(object)
	if saved[there.to.name] != nil {
		there.to.prune(object)
	}

	// The object will come back with the defaults that the API server has given it.
	returned, _ := back.apply(there.to.withDefaults(map[string]any{"spec": object["spec"]}))
	back.to.prune(returned)
	source := back.withResults(from.Object, returned, unconverted)
	delete(saved, there.from.name)
	if !reflect.DeepEqual(source["spec"], back.to.withDefaults(returned)["spec"]) {
		read := there.from.withDefaults(map[string]any{"spec": source["spec"]})
		saved[there.from.name] = diff(fieldOf(source, "spec"), fieldOf(returned, "spec")).withoutDefaults(fieldOf(read, "spec"))
	}
	for _, failure := range failures {
		if lost := saved[there.from.name]; lost != nil {
			lost.Failed = append(lost.Failed, failure.field)
		}
	}
	maps.DeleteFunc(saved, func(name string, lost *delta) bool {
		return lost == nil || name == there.to.name || c.versions[name] == nil
	})
	object["apiVersion"], object["kind"] = c.group+"/"+there.to.name, from.Object["kind"]
	var err error
	object["metadata"], err = withSaved(from.Object["metadata"], saved)
	return Result{Object: object, Failures: append(from.Failures, failures...)}, err
}

// prune removes from an object what the API server would.
func (v *version) prune(object map[string]any) {
	pruning.Prune(object, v.root, true)
	defaulting.PruneNonNullableNullsWithoutDefaults(object, v.root)
}

// withDefaults returns a copy of an object, as the API server reads it.
func (v *version) withDefaults(object map[string]any) map[string]any {
	object = runtime.DeepCopyJSON(object)
	defaulting.Default(object, v.root)
	return object
}

// Unconverted returns the failure of a value that was written in a previous version, and has
// never reached the current one. It returns nil if the facade has no such value.
// The facade must be in the current version.
func (c *Converter) Unconverted(object map[string]any) *Failure {
	saved := savedIn(object)
	for _, name := range slices.Sorted(maps.Keys(saved)) {
		previous := c.versions[name]
		if saved[name] == nil || len(saved[name].Failed) == 0 || previous == nil || previous == c.current {
			continue
		}
		written, _ := previous.down.apply(object)
		previous.prune(written)
		unconverted := saved[name].restoreSpec(written)
		_, failures := previous.up.apply(written)
		for _, path := range unconverted {
			if at := slices.IndexFunc(failures, func(failure *Failure) bool { return slices.Equal(failure.field, path) }); at >= 0 {
				return failures[at]
			}
			return &Failure{field: path, from: name, to: c.current.name, err: errors.New("its conversion failed when it was written, so write the facade once more in that version")}
		}
	}
	return nil
}

// Status converts a status of a previous version to the current one.
func (c *Converter) Status(status map[string]any, from string) map[string]any {
	object, _ := c.versions[from].up.apply(map[string]any{"status": status})
	converted, _ := object["status"].(map[string]any)
	return converted
}
