package kro

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gobuffalo/flect"
	"github.com/google/cel-go/common/ast"
	apiservercel "k8s.io/apiserver/pkg/cel"

	"github.com/segue-project/segue/internal/fieldpath"
)

// instanceVariable is kro's name for what Segue calls the facade.
const instanceVariable = "schema"

// takenNames are the variables that translated code reads. A variable of the author's must not hide one.
var takenNames = []string{"facade", "context", "values", "fetched", "stages", "self", "variables", itemVariable, indexVariable}

// scope says what the names in an expression stand for.
type scope struct {
	// reader is the resource that has the expression. It is nil for the status.
	reader *resource
	// variables maps each name of forEach or readyWhen to its code.
	variables map[string]string
	// closed says that there is nothing but the variables, as in readyWhen.
	closed bool
	// optional has an object read as an optional, which is absent while its resource is excluded.
	optional bool
}

// use says how much of a value an expression needs.
type use int

const (
	useValue use = iota
	// useResult is for the outermost node, whose value leaves CEL as JSON.
	useResult
	usePresence
	useSize
)

// edit replaces the runes from one offset up to another.
type edit struct {
	from, to int
	text     string
}

// rewriter collects the edits that turn one of kro's expressions into Segue's.
type rewriter struct {
	expression

	definition *definition
	path       fieldpath.Path
	scope      scope
	edits      []edit
}

// translate returns Segue's code for the kro code at a path. It records what the code reads.
func (d *definition) translate(path fieldpath.Path, code string, in scope) string {
	parsed, err := parse(code)
	if err != nil {
		d.fail(path, "${%s} is not valid CEL: %v", strings.TrimSpace(code), err)
		return code
	}
	w := &rewriter{expression: parsed, definition: d, path: path, scope: in}
	w.visit(parsed.root, nil, useResult)

	slices.SortStableFunc(w.edits, func(a, b edit) int { return cmp.Compare(a.from, b.from) })
	var result strings.Builder
	done := 0
	for _, edit := range w.edits {
		result.WriteString(string(parsed.text[done:edit.from]) + edit.text)
		done = edit.to
	}
	return strings.TrimSpace(result.String() + string(parsed.text[done:]))
}

func (w *rewriter) visit(node ast.Expr, locals []string, how use) {
	root, steps := chainOf(node)
	for _, s := range steps {
		if s.index != nil {
			w.visit(s.index, locals, useValue)
		} else {
			w.unescape(s)
		}
	}
	if root.Kind() == ast.IdentKind {
		w.visitName(root, steps, locals, how)
		return
	}
	call := root.AsCall()
	bound, binds := bindingOf(call)
	if binds {
		w.visit(bound.over, locals, useValue)
		for _, inner := range slices.Concat(bound.variables, bound.body) {
			w.visit(inner, bound.within(locals), useValue)
		}
		return
	}
	operands := operandsOf(root)
	if call.FunctionName() == includedFunction && len(operands) == 1 {
		w.replaceIncluded(root, operands[0])
		return
	}
	uses := map[string]use{"has": usePresence, "hasValue": usePresence, "size": useSize}
	for _, operand := range operands {
		w.visit(operand, locals, uses[call.FunctionName()])
	}
}

// visitName translates an identifier, which the steps follow.
func (w *rewriter) visitName(ident ast.Expr, steps []step, locals []string, how use) {
	d, name := w.definition, ident.AsIdent()
	variable, isVariable := w.scope.variables[name]
	read := d.resource(name)
	switch {
	case slices.Contains(locals, name):
		w.replace(ident, d.freeName(name))
	case isVariable:
		// In readyWhen, kro too reads the object without its schema.
		w.replace(ident, variable)
		if w.scope.closed {
			w.checkState(w.scope.reader, steps)
		}
	case read == nil && isTypeName(name):
	case w.scope.closed:
		d.fail(w.path, "readyWhen cannot read %s: it sees only its own resource, which is each in a collection", name)
	case name == instanceVariable:
		w.replace(ident, "facade")
		w.convertType(ident, steps, how, d.conversionOf(steps))
	case read == nil:
		d.fail(w.path, `%s is neither schema nor the id of a resource: correct it, or write ${"${"} for the text "${"`, name)
	default:
		w.visitResource(read, ident, steps, how)
	}
}

func (w *rewriter) visitResource(read *resource, ident ast.Expr, steps []step, how use) {
	reader := w.scope.reader
	if reader != nil && !slices.Contains(reader.dependencies, read) {
		reader.dependencies = append(reader.dependencies, read)
	}
	if read.isCollection() {
		if how == useSize && len(steps) == 0 {
			w.replace(ident, read.unorderedCode())
			return
		}
		read.orderRead = true
		w.replace(ident, read.decodeEach(read.listCode()))
		return
	}
	w.checkState(read, steps)
	code, function := read.objectCode(w.scope.optional), timestampConversion(steps)
	if how != useResult && how != usePresence && read.mayReadBytes(steps) {
		if len(steps) == 2 && isPlain(steps) {
			function = "base64.decode"
		} else {
			code = read.decode(code)
		}
	}
	w.replace(ident, code)
	w.convertType(ident, steps, how, function)
}

// convertType puts a call of a function, if there is one, around an identifier and its steps.
// It comes after the identifier's own edit.
func (w *rewriter) convertType(ident ast.Expr, steps []step, how use, function string) {
	if function == "" || how == useResult || how == usePresence || !isPlain(steps) {
		return
	}
	own := slices.IndexFunc(w.edits, func(e edit) bool { return e.from == w.start(ident) })
	w.edits[own].text = function + "(" + w.edits[own].text
	_, end := w.span(steps[len(steps)-1])
	w.edits = append(w.edits, edit{from: end, to: end, text: ")"})
}

// isPlain says that each step has a constant key, and is not optional.
func isPlain(steps []step) bool {
	return !slices.ContainsFunc(steps, func(s step) bool { return s.optional || s.key == "" || strings.Contains(s.key, "]") })
}

// replaceIncluded translates a call of includedFunction, which has no white space in it.
func (w *rewriter) replaceIncluded(call, ident ast.Expr) {
	asked := w.definition.resource(ident.AsIdent())
	if asked == nil || w.scope.reader != nil {
		w.definition.fail(w.path, "there is no function %s", includedFunction)
		return
	}
	from := w.start(call) - len(includedFunction)
	w.edits = append(w.edits, edit{from: from, to: w.start(ident) + len(asked.ID) + len(")"), text: asked.includedCode()})
}

// checkState reports a read of the status.state that kro gives every instance, and Segue no facade.
func (w *rewriter) checkState(read *resource, steps []step) {
	const advice = `test status.conditions.exists(c, c.type == "Ready" && c.status == "True") instead`
	switch {
	case !startsWith(steps, "status", "state"):
	case read.imported:
		w.definition.fail(w.path, "%s is imported too, and Segue writes no status.state: %s", read.kind.Kind, advice)
	case read.kind.Group == definitionKind.Group:
		w.definition.warn(w.path, "%s has a status.state only while kro serves it: %s", read.kind.Kind, advice)
	}
}

// unescape turns a name such as max__dash__age, which kro reads as max-age, into Segue's spelling.
func (w *rewriter) unescape(s step) {
	name, valid := apiservercel.Unescape(s.key)
	if valid && name != s.key {
		from, to := w.span(s)
		w.edits = append(w.edits, edit{from: from, to: to, text: "`" + name + "`"})
	}
}

func (w *rewriter) replace(ident ast.Expr, code string) {
	from := w.start(ident)
	w.edits = append(w.edits, edit{from: from, to: from + len(ident.AsIdent()), text: code})
}

// freeName returns the name for a variable of the author's. It adds an underscore to one that
// is taken, and also to each name that could be the result of that.
func (d *definition) freeName(name string) string {
	stem := strings.TrimRight(name, "_")
	if slices.Contains(takenNames, stem) || stem == flect.Pluralize(strings.ToLower(d.kind.Kind)) || isTypeName(stem) {
		return name + "_"
	}
	return name
}
