package offline

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gobuffalo/flect"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/internal/fieldpath/specdoc"
)

// scanResult is what a stage's configuration says without a render.
type scanResult struct {
	kinds []kindName
	// sources is nil unless the stage is a getter.
	sources []v1alpha1.GetterSource
	// opaque says why there may be other kinds. It is empty if there are none.
	opaque string
}

// kindName is a kind as a template has it. apiVersion is empty if it is computed.
type kindName struct{ apiVersion, kind string }

// scanStage reads a stage's configuration.
func scanStage(stage *compiler.Stage) (r scanResult) {
	if stage.Remote {
		return scanResult{opaque: "it is another program's work"}
	}
	compiled, _ := stage.Program.(*stageProgram) // an analysisLibrary compiles no other
	// The configuration has compiled, so it decodes.
	config := compiled.config
	switch stage.Type {
	case "getter":
		var spec v1alpha1.GetterConfigurationSpec
		_, _ = specdoc.Decode(config, "GetterConfiguration", &spec)
		r.sources = append([]v1alpha1.GetterSource{}, spec.ValuesFrom...)
	case "cel":
		var spec v1alpha1.CELConfigurationSpec
		_, _ = specdoc.Decode(config, "CELConfiguration", &spec)
		for _, resource := range spec.Resources {
			var definition map[string]any
			_ = json.Unmarshal(resource.Definition.Raw, &definition)
			if resource.Template != "" {
				r.scanTemplate(resource.Template)
				continue
			}
			r.add(fmt.Sprint(definition["apiVersion"]), fmt.Sprint(definition["kind"]))
		}
	case "helm":
		var spec v1alpha1.HelmConfigurationSpec
		_, _ = specdoc.Decode(config, "HelmConfiguration", &spec)
		if spec.Source != nil {
			r.opaque = "the chart's templates are not in the files"
		}
		for _, file := range slices.Concat(spec.Templates, spec.Files) {
			if !strings.Contains("/"+file.Name, "/tests/") && (strings.HasSuffix(file.Name, ".yaml") || strings.HasSuffix(file.Name, ".yml")) {
				r.scanTemplate(file.Template)
			}
		}
	default:
		var object v1alpha1.Jinja2Configuration
		_ = json.Unmarshal(config.Object, &object)
		r.scanTemplate(cmp.Or(config.Template, object.Spec.Template))
	}
	return r
}

var (
	typeField       = regexp.MustCompile(`^ *"?(apiVersion|kind)"?: +(.*?)(?: +#.*|\{%.*|\{\{- *(?:else|end)\b.*)?\s*$`)
	leadingTag      = regexp.MustCompile(`^(\{%.*?%\}|\{\{.*?\}\})+`)
	literalKind     = regexp.MustCompile(`^[A-Z][A-Za-z0-9]*$`)
	literalVersion  = regexp.MustCompile(`^([a-z0-9.-]+/)?[a-z0-9]+$`)
	documentDivider = regexp.MustCompile(`(?m)^ *---`)
)

// scanTemplate finds the kinds of a template's documents. Those that are indented further are
// references, as in a binding's subjects.
func (r *scanResult) scanTemplate(template string) {
	for _, document := range documentDivider.Split(template, -1) {
		fields := typeFields(document)
		var apiVersions, kinds []string
		for _, field := range fields {
			switch {
			case slices.ContainsFunc(fields, func(other typeLine) bool { return other.indent < field.indent }):
			case field.key == "kind":
				kinds = append(kinds, field.value)
			default:
				apiVersions = append(apiVersions, field.value)
			}
		}
		// Branches may have an apiVersion each, or share one.
		for i := 0; i < len(kinds) && len(apiVersions) > 0; i++ {
			r.add(apiVersions[min(i, len(apiVersions)-1)], kinds[i])
		}
	}
}

type typeLine struct {
	indent     int
	key, value string
}

// typeFields finds apiVersion and kind where they start a line, or stand in its outer braces.
func typeFields(document string) (fields []typeLine) {
	for line := range strings.Lines(document) {
		text := strings.TrimLeft(line, " ")
		parts := []string{leadingTag.ReplaceAllString(text, "")}
		if flow, ok := strings.CutPrefix(parts[0], "{"); ok {
			outer, _, _ := strings.Cut(flow, ": {")
			parts = strings.Split(outer, ",")
		}
		for _, part := range parts {
			match := typeField.FindStringSubmatch(part)
			if match != nil {
				fields = append(fields, typeLine{len(line) - len(text), match[1], strings.Trim(match[2], "\"' \t\r")})
			}
		}
	}
	return fields
}

func (r *scanResult) add(apiVersion, kind string) {
	if !literalVersion.MatchString(apiVersion) {
		apiVersion = ""
	}
	switch {
	case !literalKind.MatchString(kind):
		r.opaque = "it computes a kind"
	case kind == "List":
		r.opaque = "it renders a List"
	default:
		r.kinds = append(r.kinds, kindName{apiVersion, kind})
	}
}

// findScanned finds a kind that a template names.
func (k *kinds) findScanned(name kindName) (kube.Kind, error) {
	gv, err := schema.ParseGroupVersion(name.apiVersion)
	if name.apiVersion != "" && err == nil {
		return k.guess(gv.Group, name.kind, "")
	}
	// Charts compute the apiVersion of built-in kinds, to suit the cluster.
	for _, known := range slices.Backward(kube.StableKinds()) {
		if known.Kind == name.kind {
			return k.guess(known.Group, known.Kind, "")
		}
	}
	return kube.Kind{}, fmt.Errorf("the apiVersion of the %s is computed, and no facade that was tried renders one: add one that does", name.kind)
}

// guess finds a kind at any version. If it is only assumed, its resource is the one
// given, or else the English plural.
func (k *kinds) guess(group, name, resource string) (kube.Kind, error) {
	kind, err := k.find(schema.GroupVersionKind{Group: group, Kind: name})
	if err != nil {
		return kind, kube.SuggestKind(err)
	}
	if kind.Assumed {
		kind.Resource = cmp.Or(resource, flect.Pluralize(strings.ToLower(name)))
		kind.Assumed = resource == ""
	}
	return kind, nil
}
