package main

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/segue-project/segue/config"
)

type (
	crd   = apiextensionsv1.CustomResourceDefinition
	props = apiextensionsv1.JSONSchemaProps
)

func embeddedCRDs() ([]crd, error) {
	texts, err := config.CRDs()
	if err != nil {
		return nil, err
	}
	crds := make([]crd, len(texts))
	for i, text := range texts {
		if err := yaml.Unmarshal(text, &crds[i]); err != nil {
			return nil, fmt.Errorf("reading config/crd/bases: %w", err)
		}
	}
	slices.SortFunc(crds, func(a, b crd) int { return cmp.Compare(a.Spec.Names.Kind, b.Spec.Names.Kind) })
	return crds, nil
}

// apiReference returns a page with every field, label and annotation.
func apiReference(crds []crd, constants []constant) string {
	w := newPage("API reference", "api/v1alpha1")
	w.block("Every kind is in `%s/%s`, and `kubectl explain` prints the same descriptions.\n"+
		"`[]` stands for the items of a list, and `*` for the values of a map. The kinds that Compositions define are under\n"+
		"[Schemas](schemas.md), and the reasons of conditions under [Reasons and events](reasons.md).",
		crds[0].Spec.Group, crds[0].Spec.Versions[0].Name)

	var index [][]string
	for _, crd := range crds {
		names := crd.Spec.Names
		index = append(index, []string{linkTo(names.Kind), string(crd.Spec.Scope), strings.Join(append([]string{names.Plural}, names.ShortNames...), ", ")})
	}
	w.table([]string{"Kind", "Scope", "Names for kubectl"}, index)

	w.block("## Labels and annotations")
	var keys [][]string
	for _, c := range constants {
		for _, class := range []string{"Label", "Annotation"} {
			if strings.HasPrefix(c.name, class) {
				keys = append(keys, []string{code(c.value), c.meaning("This " + strings.ToLower(class))})
			}
		}
	}
	w.table([]string{"Key", "Meaning"}, keys)

	var fields fieldLister
	for _, crd := range crds {
		root := crd.Spec.Versions[0].Schema.OpenAPIV3Schema
		w.block("## %s", crd.Spec.Names.Kind)
		w.block("%s", prose(strings.TrimSpace(root.Description+" "+strings.Join(rules(*root), " "))))
		w.table([]string{"Field", "Type", "Meaning", "Constraints"}, fields.below(crd.Spec.Names.Kind, "", *root))
	}
	return w.String()
}

// fieldLister turns schemas into table rows. It lists the fields of a type once, and links
// to that list when the type appears again.
type fieldLister struct{ listed []listedType }

type listedType struct {
	kind, path string
	fields     map[string]props
}

func (l *fieldLister) below(kind, prefix string, parent props) (rows [][]string) {
	for _, name := range slices.Sorted(maps.Keys(parent.Properties)) {
		if prefix == "" && slices.Contains([]string{"apiVersion", "kind", "metadata"}, name) {
			continue
		}
		field, path := parent.Properties[name], prefix+name
		inner, innerPath := element(field, path)
		meaning, limits := prose(field.Description), constraints(field)
		if slices.Contains(parent.Required, name) {
			limits = slices.Insert(limits, 0, "Required.")
		}
		each := constraints(inner)
		if innerPath != path && len(each) > 0 {
			limits = append(append(limits, "For each:"), each...)
		}

		var nested [][]string
		earlier := slices.IndexFunc(l.listed, func(t listedType) bool { return reflect.DeepEqual(t.fields, inner.Properties) })
		switch {
		case len(inner.Properties) == 0:
		case name == "conditions":
			meaning += " Each is a standard Kubernetes condition."
		case earlier >= 0:
			meaning += fmt.Sprintf(" It has the fields of %s in %s.", code(l.listed[earlier].path), linkTo(l.listed[earlier].kind))
		default:
			l.listed = append(l.listed, listedType{kind, innerPath, inner.Properties})
			nested = l.below(kind, innerPath+".", inner)
		}
		rows = append(append(rows, []string{code(path), typeName(field), meaning, strings.Join(limits, " ")}), nested...)
	}
	return rows
}

// element returns what a list or map holds, and any other schema as it is.
func element(field props, path string) (props, string) {
	switch {
	case field.Items != nil && field.Items.Schema != nil:
		return element(*field.Items.Schema, path+"[]")
	case field.AdditionalProperties != nil && field.AdditionalProperties.Schema != nil:
		return element(*field.AdditionalProperties.Schema, path+".*")
	}
	return field, path
}

func typeName(field props) string {
	switch {
	case field.XIntOrString:
		return "integer or string"
	case field.Items != nil && field.Items.Schema != nil:
		return "list of " + typeName(*field.Items.Schema)
	case field.AdditionalProperties != nil && field.AdditionalProperties.Schema != nil:
		return "map of " + typeName(*field.AdditionalProperties.Schema)
	case field.Format == "date-time":
		return "time"
	}
	return cmp.Or(field.Type, "any")
}

// constraints returns a sentence for each thing that the API server enforces.
func constraints(field props) (sentences []string) {
	if field.Default != nil {
		sentences = append(sentences, "Default "+jsonCode(*field.Default)+".")
	}
	if len(field.Enum) > 0 {
		values := make([]string, len(field.Enum))
		for i, value := range field.Enum {
			values[i] = jsonCode(value)
		}
		sentences = append(sentences, "One of "+strings.Join(values, ", ")+".")
	}
	sentences = slices.Concat(sentences,
		bounds("Value", field.Minimum, field.Maximum),
		bounds("Length", field.MinLength, field.MaxLength),
		bounds("Items", field.MinItems, field.MaxItems),
		bounds("Entries", field.MinProperties, field.MaxProperties))
	if len(field.XListMapKeys) > 0 {
		sentences = append(sentences, "Unique by "+code(strings.Join(field.XListMapKeys, ", "))+".")
	}
	if field.Pattern != "" {
		sentences = append(sentences, "Matches "+code(field.Pattern)+".")
	}
	for _, rule := range rules(field) {
		sentences = append(sentences, prose(rule))
	}
	return sentences
}

func rules(field props) (sentences []string) {
	for _, rule := range field.XValidations {
		sentences = append(sentences, "Rule: "+cmp.Or(rule.Message, rule.Rule)+".")
	}
	return sentences
}

func bounds[T int64 | float64](what string, low, high *T) []string {
	switch {
	case low != nil && high != nil:
		return []string{fmt.Sprintf("%s %v to %v.", what, *low, *high)}
	case low != nil:
		return []string{fmt.Sprintf("%s at least %v.", what, *low)}
	case high != nil:
		return []string{fmt.Sprintf("%s at most %v.", what, *high)}
	}
	return nil
}

func jsonCode(value apiextensionsv1.JSON) string {
	return code(cmp.Or(strings.Trim(string(value.Raw), `"`), `""`))
}
