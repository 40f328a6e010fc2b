package crdschema

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/conversion"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/internal/fieldpath"
)

// WebhookService is the Service, in Segue's namespace, through which the API server reaches the
// conversion webhook. It is also the name of the Secret with the webhook's certificate authority.
const WebhookService = "segue-webhook"

// VersionOf returns the version of facades that a revision reads, or "" if its CRD is someone else's.
func VersionOf(content v1alpha1.Content) string {
	if !Defines(v1alpha1.CompositionSpec{Content: content}) {
		return ""
	}
	return cmp.Or(content.Schema.APIVersion, defaultVersion)
}

// IsConverted says whether Segue's webhook converts the objects of a CRD.
func IsConverted(crd *apiextensionsv1.CustomResourceDefinition) bool {
	return crd.Annotations[conversion.AnnotationRules] != ""
}

// WebhookPath returns the path at which the webhook converts for a CRD. It changes with the
// schemas and the rules, so a replica never has to wonder whether its converter is up to date.
func WebhookPath(crd *apiextensionsv1.CustomResourceDefinition) string {
	parts := []any{crd.Annotations[conversion.AnnotationRules]}
	for _, version := range crd.Spec.Versions {
		var schema any // as any server or client may write it
		_ = json.Unmarshal(OpenAPI(crd, version.Name), &schema)
		parts = append(parts, version.Name, schema)
	}
	return "/convert/" + crd.Name + "/" + kube.Digest(parts)[:12]
}

// addPreviousVersions adds schema.previousVersions to a CRD that has only the current version, and
// checks their conversions.
func addPreviousVersions(crd *apiextensionsv1.CustomResourceDefinition, spec v1alpha1.CompositionSpec) error {
	declared := spec.Schema.PreviousVersions
	if len(declared) == 0 {
		return nil
	}
	rules := map[string][]v1alpha1.Conversion{}
	for i, previous := range declared {
		if versionIndex(crd, previous.Name) >= 0 {
			return inPrevious(i, keys("name"), fmt.Errorf("schema.previousVersions lists %s, which is schema.apiVersion: give apiVersion the new version", previous.Name))
		}
		root, err := versionSchema(spec, previous)
		if err != nil {
			return inPrevious(i, diag.PathOf(err)[1:], fmt.Errorf("the previous version %s: %s", previous.Name, strings.TrimPrefix(err.Error(), "schema.")))
		}
		version := *crd.Spec.Versions[0].DeepCopy()
		version.Name, version.Storage, version.Deprecated, version.Schema.OpenAPIV3Schema = previous.Name, false, previous.Deprecated, root
		crd.Spec.Versions = append(crd.Spec.Versions, version)
		rules[previous.Name] = previous.Conversions
	}
	encoded, _ := json.Marshal(rules) // the API's types always encode
	crd.Annotations = map[string]string{conversion.AnnotationRules: string(encoded)}

	converter, err := conversion.New(crd)
	if inRule, ok := errors.AsType[*conversion.RuleError](err); ok {
		return inPrevious(versionIndex(crd, inRule.Version)-1, keys("conversions").Index(inRule.Index).Key(inRule.Key), err)
	} else if err != nil {
		return diag.InField(keys("schema"), err)
	}
	for i, previous := range declared {
		version, moves := &crd.Spec.Versions[i+1], converter.Moves(previous.Name)
		if err := checkCoverage(*version, crd.Spec.Versions[0], moves, spec.Outputs); err != nil {
			return inPrevious(i, keys("conversions"), err)
		}
		followMoves(version, moves)
	}
	crd.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{
		Strategy: apiextensionsv1.WebhookConverter,
		Webhook: &apiextensionsv1.WebhookConversion{
			ConversionReviewVersions: []string{"v1"},
			ClientConfig:             &apiextensionsv1.WebhookClientConfig{Service: WebhookReference(crd)},
		},
	}
	return nil
}

// WebhookReference returns where an API server in a cluster finds the webhook for a CRD.
func WebhookReference(crd *apiextensionsv1.CustomResourceDefinition) *apiextensionsv1.ServiceReference {
	return &apiextensionsv1.ServiceReference{Namespace: v1alpha1.SystemNamespace, Name: WebhookService, Path: new(WebhookPath(crd)), Port: new(int32(443))}
}

func inPrevious(index int, path fieldpath.Path, err error) error {
	return diag.InField(slices.Concat(keys("schema", "previousVersions").Index(index), path), err)
}

// checkCoverage names a field of a previous version that would not reach the current one.
func checkCoverage(previous, current apiextensionsv1.CustomResourceDefinitionVersion, moves []conversion.Move, outputs map[string]apiextensionsv1.JSON) error {
	// The converter has read both schemas.
	_, from, _ := structuralOf(previous.Schema.OpenAPIV3Schema)
	_, to, _ := structuralOf(current.Schema.OpenAPIV3Schema)
	rest := without(from, nil, moves)
	d := diffOf(rest, to)
	for name := range rest.Properties["status"].Properties {
		// The status keeps any field, but nothing would fill this one.
		if _, isOutput := outputs[name]; !isOutput && declaredAt(to, conversion.Path{"status", name}) == nil {
			d.breaks["status."+name] = "is removed"
		}
	}
	for _, move := range moves {
		if move.To == nil {
			continue
		}
		if taken := declaredAt(rest, move.To); taken != nil {
			d.breaks[move.To.String()] = "is overwritten by the conversion of " + move.From.String()
		}
		source, target := conversion.SchemaAt(from, move.From), conversion.SchemaAt(to, move.To)
		if !move.Computed && source != conversion.Anything {
			moved := &diff{breaks: map[string]string{}, defaults: map[string]any{}}
			moved.value(move.From.String(), without(source, move.From, moves), target)
			for _, path := range slices.Sorted(maps.Keys(moved.breaks)) {
				return fmt.Errorf("%s of %s %s on its way to %s of %s: give its conversion up and down", path, previous.Name, moved.breaks[path], move.To, current.Name)
			}
		}
	}
	for _, path := range slices.Sorted(maps.Keys(d.breaks)) {
		field, _, _ := strings.Cut(path, each)
		return fmt.Errorf("%s of %s %s in %s, and has no conversion: add one from %s, or {from: %s, drop: true}", path, previous.Name, d.breaks[path], current.Name, field, field)
	}
	return nil
}

// without returns the schema of the field at a path, less the fields inside it that move. It
// returns nil if all of them do.
func without(schema *structuralschema.Structural, at conversion.Path, moves []conversion.Move) *structuralschema.Structural {
	rest := *schema
	rest.Properties = maps.Clone(schema.Properties)
	for key, property := range schema.Properties {
		path := append(slices.Clone(at), key)
		inner := without(&property, path, moves)
		if inner == nil || slices.ContainsFunc(moves, func(move conversion.Move) bool { return slices.Equal(move.From, path) }) {
			delete(rest.Properties, key)
		} else {
			rest.Properties[key] = *inner
		}
	}
	if len(rest.Properties) == 0 && len(schema.Properties) > 0 && conversion.OtherFields(schema) == nil {
		return nil
	}
	return &rest
}

func declaredAt(schema *structuralschema.Structural, path conversion.Path) *structuralschema.Structural {
	for _, key := range path {
		property, ok := schema.Properties[key]
		if !ok {
			return nil
		}
		schema = &property
	}
	return schema
}

// followMoves points the columns and the scale subresource of a previous version at its own fields.
// A version that does not have the replicas as they are cannot be scaled.
func followMoves(version *apiextensionsv1.CustomResourceDefinitionVersion, moves []conversion.Move) {
	isComputed := false
	follow := func(path *string) {
		for _, move := range slices.Backward(moves) {
			if rest, ok := strings.CutPrefix(*path+".", "."+move.To.String()+"."); ok {
				*path = strings.TrimSuffix("."+move.From.String()+"."+rest, ".")
				isComputed = isComputed || move.Computed
				return
			}
		}
	}
	if scale := version.Subresources.Scale; scale != nil {
		follow(&scale.SpecReplicasPath)
		follow(&scale.StatusReplicasPath)
		if scale.LabelSelectorPath != nil {
			follow(scale.LabelSelectorPath)
		}
		if isComputed || !canHold(*version, scale.SpecReplicasPath, "integer") {
			version.Subresources.Scale = nil
		}
	}
	for i := range version.AdditionalPrinterColumns {
		follow(&version.AdditionalPrinterColumns[i].JSONPath)
	}
}
