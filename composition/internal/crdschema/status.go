package crdschema

import (
	"errors"
	"maps"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/segue-project/segue/internal/fieldpath"
)

var errReserved = errors.New("this field of the status is Segue's own: choose another name")

// statusSchema is the status that Segue writes, with the outputs that are declared.
func statusSchema(path fieldpath.Path, declared *apiextensionsv1.JSON, types customTypes) (*apiextensionsv1.JSONSchemaProps, error) {
	outputs, err := fromSimple(path, declared, types)
	if err != nil {
		return nil, err
	}
	type props = map[string]apiextensionsv1.JSONSchemaProps
	text := func(description string) apiextensionsv1.JSONSchemaProps {
		return apiextensionsv1.JSONSchemaProps{Type: "string", Description: description}
	}
	generation := apiextensionsv1.JSONSchemaProps{Type: "integer", Format: "int64", Description: "The generation of the spec that this describes."}
	own := props{
		"observedGeneration": generation,
		"composition": {
			Type: "object", Description: "How far the Composition has come.", XPreserveUnknownFields: new(true),
			Properties: props{
				"stage":             text("The stage that waits or has failed."),
				"desiredRevision":   text("The revision that the facade is on, or on its way to."),
				"installedRevision": text("The last revision on which every stage was healthy."),
				"rollout": {
					Type: "object", Description: "The rollout that has admitted the facade to its revision, if one has.",
					Properties: props{
						"sequence": {Type: "integer", Format: "int64", Description: "Its number."},
						"from":     text("The revision that a rollback returns the facade to."),
					},
				},
			},
		},
		"conditions": {
			Type: "array", Description: "Ready, Reconciling and Stalled.",
			Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &apiextensionsv1.JSONSchemaProps{
				Type: "object", XPreserveUnknownFields: new(true),
				Properties: props{
					"type": text("What the condition is about."), "status": text("True, False or Unknown."),
					"reason": text("The cause, in one word."), "message": text("The stage, the object and the cause."),
					"lastTransitionTime": text("When the status last changed."), "observedGeneration": generation,
				},
			}},
		},
	}
	for _, name := range slices.Sorted(maps.Keys(outputs.Properties)) {
		if _, ok := own[name]; ok {
			return nil, fieldErrorf(path.Key(name), ": %w", errReserved)
		}
		own[name] = outputs.Properties[name]
	}
	return &apiextensionsv1.JSONSchemaProps{
		Type: "object", Description: "Status is what Segue has observed, and the Composition's outputs.",
		XPreserveUnknownFields: new(true), Properties: own,
	}, nil
}
