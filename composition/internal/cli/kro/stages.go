package kro

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"go.yaml.in/yaml/v3"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/internal/fieldpath"
)

// The variables that a translated loop adds.
const (
	// itemVariable holds one combination of a forEach with several dimensions.
	itemVariable  = "item"
	indexVariable = "itemIndex"
)

// translateResource translates every expression of a resource, and so finds its dependencies.
func (d *definition) translateResource(r *resource) {
	r.when = d.translateConditions(r.path.Key("includeWhen"), r.IncludeWhen, scope{reader: r})
	if r.isExternal() {
		r.body = d.translateExternalRef(r)
	} else {
		variables := d.translateLoop(r)
		r.body = d.translateTemplate(r, scope{reader: r, variables: variables})
	}
	r.readyIf = d.translateReadyWhen(r)
}

// stringMaps names the fields of built-in kinds that are maps of strings.
var stringMaps = []string{"data", "binaryData", "stringData", "labels", "annotations", "matchLabels", "nodeSelector"}

// translateTemplate returns the object of a resource. Segue leaves an absent optional out, and
// kro writes null. That comes to the same, except in a map of strings, where the API server keeps
// the key and makes its value empty.
func (d *definition) translateTemplate(r *resource, in scope) *yaml.Node {
	return d.copy(r.path.Key("template"), d.translateKey, func(path fieldpath.Path, text string) string {
		translated := d.translateText(path, text, in)
		if !kube.IsBuiltIn(r.kind.GroupKind()) || !slices.Contains(stringMaps, path[len(path)-2].Key) {
			return translated
		}
		parsed, isCode := parseWhole(translated)
		if isCode && givesOptional(parsed.root) {
			return "${" + string(parsed.text) + `.orValue("")}`
		}
		return translated
	})
}

// translateLoop sets the resource's loop, and returns the code for each of kro's loop variables.
// Segue loops over one list, so several dimensions become the list of their combinations.
func (d *definition) translateLoop(r *resource) map[string]string {
	var names, lists []string
	for i, dimension := range r.ForEach {
		path := r.path.Key("forEach").Index(i)
		keys := slices.Collect(maps.Keys(dimension))
		if len(keys) != 1 || !isIdentifier(keys[0]) || keys[0] == instanceVariable || slices.Contains(names, keys[0]) || d.resource(keys[0]) != nil {
			d.fail(path, "expected one variable with a name of its own, as in region: ${schema.spec.regions}")
			continue
		}
		names = append(names, keys[0])
		lists = append(lists, d.translateWhole(path.Key(keys[0]), dimension[keys[0]], scope{reader: r}))
	}
	if len(names) == 0 {
		return nil
	}
	r.loop = mapping()
	if len(names) == 1 {
		set(r.loop, "in", scalar(lists[0]))
		set(r.loop, "as", scalar(d.freeName(names[0])))
		return map[string]string{names[0]: d.freeName(names[0])}
	}

	variables := map[string]string{}
	var loops string
	var entries []string
	for i, name := range names {
		variables[name] = itemVariable + "." + name
		loops += fmt.Sprintf("%s.map(%s, ", enclose(lists[i], operators.Index), d.freeName(name))
		entries = append(entries, fmt.Sprintf("%q: %s", name, d.freeName(name)))
	}
	combinations := loops + "{" + strings.Join(entries, ", ") + "}" + strings.Repeat(")", len(names))
	set(r.loop, "in", scalar(fmt.Sprintf("%s.flatten(%d)", combinations, len(names)-1)))
	set(r.loop, "as", scalar(itemVariable))
	return variables
}

// stages returns the Composition's expanders. Every expression must have been translated.
func (d *definition) stages() *yaml.Node {
	stages := sequence()
	for _, r := range d.resources {
		if r.isExternal() {
			stages.Content = append(stages.Content, stage(r.ID, "getter", idsOf(r.dependencies), allOf(r.when...), getterTemplate(r)))
		} else {
			stages.Content = append(stages.Content, stage(r.ID, "cel", idsOf(r.dependencies), allOf(r.when...), d.celTemplate(r)))
		}
	}
	if len(stages.Content) == 0 {
		// A Composition needs a stage.
		template := mapping()
		set(template, "resources", sequence())
		return sequence(stage("empty", "cel", nil, "", template))
	}
	return stages
}

func stage(name, expander string, dependsOn []string, when string, template *yaml.Node) *yaml.Node {
	names := inline(sequence())
	for _, dependency := range dependsOn {
		names.Content = append(names.Content, scalar(dependency))
	}
	node := mapping()
	set(node, "name", scalar(name))
	set(node, "type", scalar(expander))
	set(node, "dependsOn", names)
	setUnlessEmpty(node, "when", scalar(when))
	set(node, "template", scalar(encode(template)))
	return node
}

func (d *definition) celTemplate(r *resource) *yaml.Node {
	entry := mapping()
	set(entry, "name", scalar(r.ID))
	if r.loop != nil {
		set(entry, "forEach", r.loop)
	}
	if r.orderRead {
		set(r.loop, "keyAs", scalar(indexVariable))
		d.annotate(r, indexAnnotation, part{text: "string(" + indexVariable + ")", isCode: true})
	}
	set(entry, "definition", r.body)
	template := mapping()
	set(template, "resources", sequence(entry))
	return template
}

// annotate adds an annotation to the objects of a resource.
func (d *definition) annotate(r *resource, key string, value part) {
	text, code := "${"+value.text+"}", value.text
	if !value.isCode {
		text, code = escape(value.text), strconv.Quote(value.text)
	}
	path := r.path.Key("template").Key("metadata")
	metadata := get(r.body, "metadata")
	if metadata == nil || metadata.Kind != yaml.MappingNode {
		d.fail(path, "the annotation %s has to be added here: write metadata as a map", key)
		return
	}
	annotations := get(metadata, "annotations")
	if annotations == nil || annotations.Tag == "!!null" {
		annotations = mapping()
	}
	if annotations.Kind == yaml.MappingNode {
		set(annotations, key, scalar(text))
		set(metadata, "annotations", annotations)
		return
	}
	computed, isMap := asMap(annotations.Value)
	if !isMap {
		d.fail(path.Key("annotations"), "the annotation %s has to be added here: write a map, or an expression that gives {} in place of omit() or null", key)
		return
	}
	set(metadata, "annotations", scalar(fmt.Sprintf("${%s.merge({%q: %s})}", computed, key, code)))
}

// asMap returns code that always gives a map, for a string that is one expression.
func asMap(text string) (code string, ok bool) {
	parsed, isCode := parseWhole(text)
	if !isCode || mayBeNothing(parsed.root) {
		return "", false
	}
	code = string(parsed.text)
	if givesOptional(parsed.root) {
		return code + ".orValue({})", true
	}
	return enclose(code, operators.Index), true
}

// mayBeNothing says whether a node is omit() or null, or chooses between that and something else.
func mayBeNothing(node ast.Expr) bool {
	call := node.AsCall()
	switch call.FunctionName() {
	case "omit":
		return true
	case operators.Conditional:
		return slices.ContainsFunc(call.Args()[1:], func(branch ast.Expr) bool { return mayBeNothing(branch) || givesOptional(branch) })
	case "dyn":
		return slices.ContainsFunc(call.Args(), mayBeNothing)
	default:
		return node.AsLiteral() == types.NullValue
	}
}
