package crdschema

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/segue-project/segue/composition/internal/kube"
)

// Evolution checks the change from one schema of a kind to another.
//
// A field that is removed or retyped breaks as soon as there is a facade, since
// any could set it before the CRD is written. All else is checked against the facades.
type Evolution struct {
	from, to *validator
	diff     *diff
	allowed  []string
	// versions is set for a CRD that Segue converts. The other fields may then be unset.
	versions *versionChange
}

// Judgement is what a change would do to some facades.
type Judgement struct {
	// Breaks is empty if the change may go ahead.
	Breaks Breaks
	// Defaulted lists the facades that may hold a value only by a default which is
	// to change. Once written again under the old schema, they keep it.
	Defaulted []*kube.Object
	// Unsound says that a rule of the new schema does not compile.
	Unsound bool
}

// NewEvolution compares the schemas of two versions of a CRD. It returns nil if
// they are the same. Changes at the allowed paths are never in the way.
func NewEvolution(from, to apiextensionsv1.CustomResourceDefinitionVersion, allowed []string) (*Evolution, error) {
	if kube.Digest(from.Schema) == kube.Digest(to.Schema) {
		return nil, nil
	}
	var sides [2]*validator
	for i, version := range []apiextensionsv1.CustomResourceDefinitionVersion{from, to} {
		root := &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}
		if version.Schema != nil {
			root = cmp.Or(version.Schema.OpenAPIV3Schema, root)
		}
		var err error
		sides[i], err = newValidator(root, true)
		if err != nil {
			return nil, fmt.Errorf("the schema is not one that a CRD can have: %w", err)
		}
	}
	return &Evolution{from: sides[0], to: sides[1], diff: diffOf(sides[0].structural, sides[1].structural), allowed: allowed}, nil
}

// Judge takes facades as they read under the old schema, also those from a server or
// a cache that had yet to learn of it. It does not change them.
func (e *Evolution) Judge(facades []*kube.Object) (judgement Judgement) {
	facades = byName(facades)
	if e.diff != nil && len(facades) > 0 {
		judgement = e.judgeSchema(facades)
	}
	if e.versions != nil && len(judgement.Breaks) == 0 {
		judgement.Breaks = e.versions.judge(facades)
	}
	return judgement
}

func (e *Evolution) judgeSchema(facades []*kube.Object) (judgement Judgement) {
	breaks := map[string]*Break{}
	for path, what := range e.diff.breaks {
		breaks[path] = &Break{Path: path, What: what}
	}
	for _, facade := range facades {
		read := asRead(facade, e.from.structural, true)
		for path, what := range e.harms(read.Object) {
			judgement.Unsound = judgement.Unsound || strings.Contains(what, "rule compile")
			if breaks[path] == nil {
				breaks[path] = &Break{Path: path, What: what}
			}
			breaks[path].Facades = append(breaks[path].Facades, facade)
		}
		if e.readsOldDefault(read.Object) {
			judgement.Defaulted = append(judgement.Defaulted, facade)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(breaks)) {
		found := *breaks[path]
		if found.Facades == nil {
			found.Facades, found.Precaution = facades, true
		}
		if !slices.Contains(e.allowed, path) {
			judgement.Breaks = append(judgement.Breaks, found)
		}
	}
	return judgement
}

// harms says, by path, what a facade would lose and where it would be invalid.
func (e *Evolution) harms(facade map[string]any) map[string]string {
	// As the server reads it under the new schema.
	next := runtime.DeepCopyJSON(facade)
	lost := pruning.PruneWithOptions(next, e.to.structural, true, structuralschema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})
	walk(place{}, next, e.to.structural, func(at place, value any, s *structuralschema.Structural) {
		if value == nil && !s.Nullable {
			lost = append(lost, at.dotted)
		}
	})
	defaulting.PruneNonNullableNullsWithoutDefaults(next, e.to.structural)
	defaulting.Default(next, e.to.structural)
	errs := e.to.validate(next)
	if len(errs) > 0 {
		// What is wrong already is not this change's doing.
		old := e.from.validate(facade)
		errs = slices.DeleteFunc(errs, func(fieldErr *field.Error) bool {
			return slices.ContainsFunc(old, func(other *field.Error) bool { return other.Error() == fieldErr.Error() })
		})
	}
	if len(lost) == 0 && len(errs) == 0 {
		return nil
	}

	places := locator{}
	places.learn(facade, e.from.structural)
	places.learn(next, e.to.structural)
	harms := map[string]string{}
	record := func(name, what string) {
		path := places.path(name)
		for _, retyped := range e.diff.retyped {
			if strings.HasPrefix(path, retyped+".") || strings.HasPrefix(path, retyped+each) {
				path = retyped
			}
		}
		harms[path] = min(cmp.Or(harms[path], what), what) // the errors come in map order
	}
	for _, name := range lost {
		record(name, "would lose what is stored")
	}
	for _, fieldErr := range errs {
		record(fieldErr.Field, "would be invalid ("+cause(fieldErr)+")")
	}
	return harms
}

// cause returns the message of an error without its path.
func cause(fieldErr *field.Error) string {
	if fieldErr.Type == field.ErrorTypeRequired {
		return "it is required"
	}
	return cmp.Or(strings.TrimPrefix(fieldErr.Detail, fieldErr.Field+" in body "), strings.ToLower(fieldErr.Type.String()))
}

func (e *Evolution) readsOldDefault(facade map[string]any) bool {
	found := false
	if len(e.diff.defaults) > 0 {
		walk(place{}, facade, e.from.structural, func(at place, value any, _ *structuralschema.Structural) {
			old, changes := e.diff.defaults[at.path]
			found = found || changes && !slices.Contains(e.allowed, at.path) && kube.Digest(value) == kube.Digest(old)
		})
	}
	return found
}
