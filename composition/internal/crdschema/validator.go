package crdschema

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
)

// validator validates an object as the API server would, with the server's own code.
type validator struct {
	structural *structuralschema.Structural
	openAPI    validation.SchemaValidator
	rules      *cel.Validator
}

func structuralOf(props *apiextensionsv1.JSONSchemaProps) (*apiextensions.JSONSchemaProps, *structuralschema.Structural, error) {
	var internal apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(props, &internal, nil); err != nil {
		return nil, nil, err
	}
	structural, err := structuralschema.NewStructural(&internal)
	return &internal, structural, err
}

func newValidator(props *apiextensionsv1.JSONSchemaProps, isRoot bool) (*validator, error) {
	internal, structural, err := structuralOf(props)
	if err != nil {
		return nil, err
	}
	openAPI, _, err := validation.NewSchemaValidator(internal)
	if err != nil {
		return nil, err
	}
	return &validator{structural: structural, openAPI: openAPI, rules: cel.NewValidator(structural, isRoot, celconfig.PerCallLimit)}, nil
}

// validate says why the server would refuse an object that has its defaults. A rule
// about changes sees an update that changes nothing.
func (v *validator) validate(object map[string]any) field.ErrorList {
	return v.validateUpdate(object, object)
}

// validateUpdate validates an object that replaces old, which is nil if it is new.
func (v *validator) validateUpdate(old any, object map[string]any) field.ErrorList {
	errs := validation.ValidateCustomResource(nil, object, v.openAPI)
	errs = append(errs, listtype.ValidateListSetsAndMaps(nil, v.structural, object)...)
	if v.rules != nil && !slices.ContainsFunc(errs, stopsRules) {
		// The cost budget bounds the time.
		broken, _ := v.rules.Validate(context.Background(), nil, v.structural, object, old, celconfig.RuntimeCELCostBudget)
		errs = append(errs, broken...)
	}
	return errs
}

// firstError picks the same error each time from a list that is in map order and not empty.
func firstError(errs field.ErrorList) *field.Error {
	return slices.MinFunc(errs, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) })
}

// stopsRules says whether an error breaks what rules may assume, so that the server
// does not run them.
func stopsRules(fieldErr *field.Error) bool {
	return slices.Contains([]field.ErrorType{
		field.ErrorTypeTypeInvalid, field.ErrorTypeRequired, field.ErrorTypeNotSupported, field.ErrorTypeTooLong, field.ErrorTypeTooMany,
	}, fieldErr.Type)
}

func isEmptyObject(value *apiextensionsv1.JSON) bool {
	return value != nil && strings.TrimSpace(string(value.Raw)) == "{}"
}

// emptyDefault returns the default that makes an absent object read as an empty
// one, or nil if an empty one is not valid. The server checks a default as it
// stands, so where there are rules the defaults of the fields are written into it.
func emptyDefault(props *apiextensionsv1.JSONSchemaProps) *apiextensionsv1.JSON {
	v, err := newValidator(props, false)
	if err != nil {
		return nil // the schema is refused later, in better words
	}
	value := map[string]any{}
	if len(v.validate(value)) > 0 {
		if len(props.Required) > 0 {
			return nil
		}
		defaulting.Default(value, v.structural)
		if len(v.validate(value)) > 0 {
			return nil
		}
	}
	encoded, _ := json.Marshal(value) // decoded JSON always encodes
	return &apiextensionsv1.JSON{Raw: encoded}
}
