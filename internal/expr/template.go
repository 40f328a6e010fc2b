package expr

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/segue-project/segue/internal/fieldpath"
	"github.com/segue-project/segue/internal/limits"
)

var errAbsentInText = errors.New("an absent optional cannot be part of a longer string; give it a default with orValue()")

// Template is a JSON value with ${...} in its strings and keys.
//
// A string that is one expression takes the expression's value and type. An
// absent optional there omits the field or list item. "$${" is a literal "${".
// Results are never scanned for expressions again.
type Template struct {
	root  node
	reads [][]string
	// code lists the expressions, in the order of their fields.
	code []*codeNode
}

// Template compiles a decoded JSON value. Its error is an *Error.
func (e *Env) Template(value any) (*Template, error) {
	c := &templateCompiler{env: e, programs: map[string]*program{}}
	root, err := c.compile(value, nil)
	if err != nil {
		return nil, err
	}
	var reads [][]string
	for _, compiled := range c.programs {
		reads = append(reads, compiled.reads...)
	}
	return &Template{root: root, reads: MergeReads(reads), code: c.code}, nil
}

// Eval returns plain JSON that the caller may change. It is not present if the
// whole template is one absent optional. Its error is an *Error.
func (t *Template) Eval(ctx context.Context, vars map[string]any) (value any, present bool, err error) {
	return t.root.eval(ctx, &evaluation{vars: vars})
}

// Reads returns the paths under values and stages that Eval may read, as
// expanders.Description defines them. The caller must not change them.
func (t *Template) Reads() [][]string { return t.reads }

// Repeatable says that no expression calls password().
func (t *Template) Repeatable() bool {
	return !slices.ContainsFunc(t.code, func(n *codeNode) bool { return n.program.random })
}

type templateCompiler struct {
	env *Env
	// programs holds each distinct expression once.
	programs map[string]*program
	code     []*codeNode
}

func (c *templateCompiler) compile(value any, at fieldpath.Path) (node, error) {
	if len(at) > limits.RecursionDepth {
		return nil, &Error{Field: at[:1], Err: errTooDeep}
	}
	switch value := value.(type) {
	case string:
		return c.compileString(value, at)
	case map[string]any:
		return c.compileMap(value, at)
	case []any:
		items := make(listNode, len(value))
		for i, item := range value {
			var err error
			items[i], err = c.compile(item, at.Index(i))
			if err != nil {
				return nil, err
			}
		}
		return items, nil
	default:
		return literalNode{value}, nil
	}
}

func (c *templateCompiler) compileMap(fields map[string]any, at fieldpath.Path) (node, error) {
	entries := make(mapNode, 0, len(fields))
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		field := at.Key(name)
		key, err := c.compileString(name, field)
		if err != nil {
			return nil, err
		}
		if whole, ok := key.(*codeNode); ok {
			key = keyNode{whole}
			whole.inText = true
		}
		value, err := c.compile(fields[name], field)
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry{field: field, key: key, value: value})
	}
	return entries, nil
}

func (c *templateCompiler) compileString(text string, at fieldpath.Path) (node, error) {
	parts, exprErr := scan(text)
	if exprErr != nil {
		exprErr.Field = at
		return nil, exprErr
	}
	pieces := make(textNode, len(parts))
	for i, part := range parts {
		if !part.isCode {
			pieces[i].literal = part.text
			continue
		}
		source := "${" + part.text + "}"
		if c.programs[source] == nil {
			c.programs[source], exprErr = c.env.compile(part.text)
			if exprErr != nil {
				exprErr.Field = at
				exprErr.Source = source
				return nil, exprErr
			}
		}
		pieces[i].code = &codeNode{field: at, source: source, program: c.programs[source], inText: len(parts) > 1}
		c.code = append(c.code, pieces[i].code)
	}
	switch {
	case len(pieces) == 0:
		return literalNode{""}, nil
	case len(pieces) > 1:
		return pieces, nil
	case pieces[0].code != nil:
		return pieces[0].code, nil
	default:
		return literalNode{pieces[0].literal}, nil
	}
}

// evaluation is the state of one Template.Eval.
type evaluation struct {
	vars map[string]any
	out  output
}

// node is a compiled part of a Template.
type node interface {
	eval(ctx context.Context, e *evaluation) (value any, present bool, err error)
}

// literalNode is a scalar without expressions.
type literalNode struct {
	value any
}

func (n literalNode) eval(context.Context, *evaluation) (any, bool, error) {
	return n.value, true, nil
}

// codeNode is a string that is one expression.
type codeNode struct {
	field   fieldpath.Path
	source  string
	program *program
	// inText says that the value becomes a key or part of a longer string.
	inText bool
}

func (n *codeNode) eval(ctx context.Context, e *evaluation) (value any, present bool, err error) {
	value, err = n.program.eval(ctx, e.vars)
	if err == nil {
		value, present, err = e.out.convert(value, len(n.field))
	}
	if err != nil {
		return nil, false, n.withSource(err)
	}
	return value, present, nil
}

func (n *codeNode) evalText(ctx context.Context, e *evaluation) (text string, present bool, err error) {
	value, err := n.program.eval(ctx, e.vars)
	if err == nil {
		text, present, err = e.out.text(value)
	}
	if err != nil {
		return "", false, n.withSource(err)
	}
	return text, present, nil
}

func (n *codeNode) withSource(err error) error {
	return &Error{Field: n.field, Source: n.source, Err: err}
}

// keyNode is a key that is one expression.
type keyNode struct {
	code *codeNode
}

func (n keyNode) eval(ctx context.Context, e *evaluation) (any, bool, error) {
	return n.code.evalText(ctx, e)
}

// textNode is a string of several parts.
type textNode []struct {
	literal string
	code    *codeNode
}

func (n textNode) eval(ctx context.Context, e *evaluation) (any, bool, error) {
	var result strings.Builder
	for _, piece := range n {
		if piece.code == nil {
			result.WriteString(piece.literal)
			continue
		}
		text, present, err := piece.code.evalText(ctx, e)
		if err != nil {
			return nil, false, err
		}
		if !present {
			return nil, false, piece.code.withSource(errAbsentInText)
		}
		result.WriteString(text)
	}
	return result.String(), true, nil
}

type listNode []node

func (n listNode) eval(ctx context.Context, e *evaluation) (any, bool, error) {
	result := make([]any, 0, len(n))
	for _, item := range n {
		value, present, err := item.eval(ctx, e)
		if err != nil {
			return nil, false, err
		}
		if present {
			result = append(result, value)
		}
	}
	return result, true, nil
}

type mapNode []entry

// entry is a field of a map. Its key always gives a string.
type entry struct {
	field      fieldpath.Path
	key, value node
}

func (n mapNode) eval(ctx context.Context, e *evaluation) (any, bool, error) {
	result := make(map[string]any, len(n))
	for _, entry := range n {
		key, present, err := entry.key.eval(ctx, e)
		var value any
		if present {
			value, present, err = entry.value.eval(ctx, e)
		}
		if err != nil {
			return nil, false, err
		}
		if !present {
			continue
		}
		// A repeated key is an error. Otherwise the input could replace a field that the
		// author wrote.
		name, _ := key.(string)
		if _, taken := result[name]; taken {
			return nil, false, &Error{Field: entry.field, Err: fmt.Errorf("two keys of this map are %q; make them differ", name)}
		}
		result[name] = value
	}
	return result, true, nil
}
