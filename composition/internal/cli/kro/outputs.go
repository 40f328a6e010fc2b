package kro

import (
	"slices"
	"strconv"
	"strings"

	"github.com/google/cel-go/common/operators"
	"go.yaml.in/yaml/v3"

	"github.com/segue-project/segue/internal/fieldpath"
)

// outputs returns the Composition's outputs for the fields of the status. The resources must be sorted.
func (d *definition) outputs() *yaml.Node {
	outputs, path := mapping(), at("spec", "schema", "status")
	status, isMap := d.value(path).(map[string]any)
	if !isMap && d.value(path) != nil {
		d.fail(path, "expected a map of fields")
	}
	for _, name := range keysAsWritten(status, d.document.Source.At(path)) {
		field := path.Key(name)
		switch name {
		case "conditions":
			d.fail(field, "Segue writes a facade's conditions itself: remove these, or report the same in a field of another name")
		case "composition", "observedGeneration":
			d.fail(field, "this field of the status is Segue's own: choose another name")
		case "state":
			d.warn(field, "this field is left out, since kro writes its own state in its place: to keep it, choose another name")
		default:
			set(outputs, name, d.copy(field, d.translateKey, d.translateOutput))
		}
	}
	return outputs
}

// translateOutput returns the string for a field of the status. kro leaves a field out while its
// expression reads something absent, whereas Segue would hold Ready back. So the result gives an
// absent optional in that case.
func (d *definition) translateOutput(path fieldpath.Path, text string) string {
	// This comes first so that a problem is reported in the author's own words.
	unguarded := d.translateText(path, text, scope{})
	parts := d.split(path, text)
	if d.problems.Failed() || !slices.ContainsFunc(parts, func(p part) bool { return p.isCode }) {
		return unguarded
	}
	code := concatenation(parts)
	parsed, err := parse(code)
	if err != nil {
		d.fail(path, "the parts of this text do not join to one expression: %v", err)
		return unguarded
	}
	finder := presence{expression: parsed, definition: d}
	condition := finder.of(parsed.root, nil)
	if condition == "" {
		return unguarded
	}
	optional, isPath := finder.asOptional()
	if isPath {
		return "${" + d.translate(path, optional, scope{optional: true}) + "}"
	}
	return "${" + d.translate(path, enclose(condition, operators.LogicalOr)+" ? dyn("+code+") : optional.none()", scope{}) + "}"
}

// concatenation returns one expression for the parts of a string.
func concatenation(parts []part) string {
	if len(parts) == 1 {
		return strings.TrimSpace(parts[0].text)
	}
	operands := make([]string, len(parts))
	for i, part := range parts {
		operands[i] = strconv.Quote(part.text)
		if part.isCode {
			operands[i] = enclose(strings.TrimSpace(part.text), operators.Index)
		}
	}
	return strings.Join(operands, " + ")
}
