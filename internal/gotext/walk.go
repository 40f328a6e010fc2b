package gotext

import (
	"slices"
	"text/template/parse"
)

// analysisSteps bounds the nodes visited. Beyond it, a call of a template counts
// as reading all of its argument.
const analysisSteps = 200_000

type definition struct {
	source *Source
	tree   *parse.Tree
}

type variable struct {
	name  string
	value value
}

// walker runs templates on what is known of their values. Its one rule is that
// a value which it stops following is first recorded as read.
type walker struct {
	definitions map[string][]definition
	running     map[*parse.Tree]bool
	fuel        int

	source    *Source
	variables []variable

	reads, changed [][]string
	prints, named  []Print
	// trace is nil unless the walk is for Operands.
	trace *trace
}

func (w *walker) run(d definition, dot value) {
	if w.running[d.tree] || w.fuel <= 0 {
		w.read(dot)
		return
	}
	source, variables := w.source, w.variables
	w.source = d.source
	w.variables = []variable{{"$", dot}}
	w.running[d.tree] = true
	w.list(d.tree.Root, dot)
	w.source = source
	w.variables = variables
	w.running[d.tree] = false
}

func (w *walker) call(name string, dot value) {
	if len(w.definitions[name]) == 0 {
		w.read(dot)
	}
	for _, d := range w.definitions[name] {
		w.run(d, dot)
	}
}

func (w *walker) read(v value) {
	for _, place := range v.is {
		path := place.Path
		if i := slices.Index(path, Any); i >= 0 {
			path = path[:i]
		}
		w.reads = append(w.reads, path)
	}
	for _, field := range v.fields {
		w.read(field)
	}
}

func (w *walker) list(list *parse.ListNode, dot value) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		w.fuel--
		switch node := node.(type) {
		case *parse.ActionNode:
			if v := w.pipe(node.Pipe, dot); len(node.Pipe.Decl) == 0 {
				w.read(v)
				w.prints = append(w.prints, v.sources()...)
			}
		case *parse.IfNode:
			w.branch(&node.BranchNode, dot)
		case *parse.WithNode:
			w.branch(&node.BranchNode, dot)
		case *parse.RangeNode:
			w.branch(&node.BranchNode, dot)
		case *parse.TemplateNode:
			w.call(node.Name, w.pipe(node.Pipe, dot))
		}
	}
}

func (w *walker) branch(node *parse.BranchNode, dot value) {
	outer := len(w.variables)
	subject, inner := w.pipe(node.Pipe, dot), dot
	w.read(subject)
	switch node.NodeType {
	case parse.NodeWith:
		inner = subject
	case parse.NodeRange:
		inner = w.step(subject, Any, node.Pipe.Pos)
		if n := len(node.Pipe.Decl); n > 0 && !node.Pipe.IsAssign {
			*w.variable(node.Pipe.Decl[0].Ident[0]) = value{}
			*w.variable(node.Pipe.Decl[n-1].Ident[0]) = inner
		}
	}
	declared := len(w.variables)
	w.list(node.List, inner)
	w.variables = w.variables[:declared]
	w.list(node.ElseList, dot)
	w.variables = w.variables[:outer]
}

func (w *walker) variable(name string) *value {
	for i := range slices.Backward(w.variables) {
		if w.variables[i].name == name {
			return &w.variables[i].value
		}
	}
	return &value{}
}

func (w *walker) pipe(pipe *parse.PipeNode, dot value) value {
	if pipe == nil {
		return value{}
	}
	if w.trace.startsAt(w.source, pipe) {
		w.trace.inAction = true
		defer func() { w.trace.inAction = false }()
	}
	var piped []value
	for _, command := range pipe.Cmds {
		result := w.command(command, dot, piped)
		w.trace.use(result)
		if result.size() > tracked {
			w.read(result)
			result = value{}
		}
		piped = []value{result}
	}
	result := piped[0]
	for _, name := range pipe.Decl {
		old := w.variable(name.Ident[0])
		if !pipe.IsAssign {
			w.variables = append(w.variables, variable{name.Ident[0], result})
			continue
		}
		// Which of the two values a later use sees depends on branches and loops.
		w.read(*old)
		w.read(result)
		*old = value{from: slices.Concat(old.sources(), result.sources())}
		if old.size() > tracked {
			*old = value{}
		}
	}
	return result
}

func (w *walker) command(command *parse.CommandNode, dot value, piped []value) value {
	w.fuel--
	var args []value
	for _, arg := range command.Args[1:] {
		args = append(args, w.operand(arg, dot))
	}
	w.trace.use(args...)
	args = append(args, piped...)
	if name, ok := command.Args[0].(*parse.IdentifierNode); ok {
		return w.function(name, command.Args[1:], args)
	}
	head := w.operand(command.Args[0], dot)
	if len(args) == 0 {
		return head
	}
	// This is a method, which sees all of its receiver.
	for _, place := range head.is {
		place.Path = place.Path[:max(len(place.Path)-1, 0)]
		w.read(value{is: []Print{place}})
	}
	return w.computed(args)
}

func (w *walker) operand(node parse.Node, dot value) value {
	switch node := node.(type) {
	case *parse.DotNode:
		return dot
	case *parse.FieldNode:
		return w.steps(dot, node.Ident, node.Pos)
	case *parse.VariableNode:
		return w.steps(*w.variable(node.Ident[0]), node.Ident[1:], node.Pos)
	case *parse.ChainNode:
		return w.steps(w.operand(node.Node, dot), node.Field, node.Pos)
	case *parse.PipeNode:
		for _, name := range node.Decl {
			// If "and" or "or" skips this declaration, the outer variable of the same name
			// stays visible.
			w.read(*w.variable(name.Ident[0]))
		}
		return w.pipe(node, dot)
	}
	return value{}
}

func (w *walker) steps(v value, keys []string, pos parse.Pos) value {
	for _, key := range keys {
		v = w.step(v, key, pos)
	}
	return v
}

func (w *walker) step(v value, key string, pos parse.Pos) value {
	if key == Any {
		w.read(v)
	}
	next, offset := v.fields[key], w.source.StartOfName(int(pos))
	next.is = slices.Clone(next.is)
	if w.trace != nil && key == "status" && len(v.is)+len(v.fields) == 0 {
		next.is = append(next.is, Print{Path: []string{Any, key}})
	}
	for _, place := range v.is {
		below := Print{Path: append(slices.Clip(place.Path), key), Source: w.source, Offset: offset}
		next.is = append(next.is, below)
		if len(below.Path) <= 2 && key != Any {
			w.named = append(w.named, below)
		}
	}
	return next
}

// computed is the result of a function of which nothing is known.
func (w *walker) computed(args []value) value {
	var result value
	for _, arg := range args {
		w.read(arg)
		result.from = append(result.from, arg.sources()...)
	}
	return result
}

// function follows a call. nodes has the node of each argument, except for one that is piped
// in.
func (w *walker) function(name *parse.IdentifierNode, nodes []parse.Node, args []value) value {
	if len(args) == 0 {
		return value{}
	}
	literal := func(i int) string {
		if i < len(nodes) {
			if text, ok := nodes[i].(*parse.StringNode); ok {
				return text.Text
			}
			if number, ok := nodes[i].(*parse.NumberNode); ok && number.IsInt && w.trace != nil {
				return itemStep(number.Int64)
			}
		}
		w.read(args[i])
		return Any
	}
	last := len(args) - 1
	if w.trace != nil && slices.Contains(itemPickers, name.Ident) {
		return w.step(args[0], Any, name.Pos)
	}
	switch name.Ident {
	case "index", "get", "hasKey":
		v := args[0]
		for i := 1; i <= last; i++ {
			v = w.step(v, literal(i), name.Pos)
		}
		if name.Ident == "hasKey" {
			w.read(v)
			return value{}
		}
		return v
	case "dig":
		v := args[last]
		for i := range last - 1 {
			v = w.step(v, literal(i), name.Pos)
		}
		w.read(args[max(last-1, 0)])
		return v
	case "dict":
		dict := value{fields: map[string]value{}}
		for i := 0; i <= last; i += 2 {
			if key := literal(i); key != Any && i < last {
				dict.fields[key] = args[i+1]
			} else {
				dict.from = append(dict.from, w.computed(args[i:min(i+2, len(args))]).from...)
			}
		}
		return dict
	case "include":
		w.call(literal(0), args[last])
		return value{}
	case "default", "coalesce", "or", "required":
		var either value
		for _, arg := range args {
			w.read(arg)
			either.is = append(either.is, arg.is...)
			either.from = append(either.from, arg.from...)
		}
		return either
	case "deepCopy", "mustDeepCopy":
		// Changing the copy does not change the data.
		w.computed(args)
		return value{}
	case "ternary":
		w.read(args[last])
		return w.computed(args[:last])
	case "and", "not", "eq", "ne", "lt", "le", "gt", "ge", "empty", "all", "any", "kindIs", "typeIs":
		// These functions test their arguments, which does not count as printing them.
		w.computed(args)
		return value{}
	case "set", "merge", "mustMerge", "mergeOverwrite", "mustMergeOverwrite":
		target := args[0]
		if name.Ident == "set" && last > 0 {
			target = w.step(target, literal(1), name.Pos)
		}
		for _, place := range target.sources() {
			w.changed = append(w.changed, place.Path)
		}
	}
	return w.computed(args)
}
