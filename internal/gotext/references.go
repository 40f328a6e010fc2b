package gotext

import "text/template/parse"

// references is what one template names.
type references struct {
	// templates lists the constant names after template and include.
	templates []reference
	// calls maps each function to the offset of a use.
	calls map[string]int
	// open says that it may also run templates that it does not name.
	open bool
}

type reference struct {
	name   string
	offset int
}

func referencesOf(tree *parse.Tree) references {
	r := references{calls: map[string]int{}}
	r.list(tree.Root)
	return r
}

func (r *references) list(list *parse.ListNode) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		switch node := node.(type) {
		case *parse.ActionNode:
			r.pipe(node.Pipe)
		case *parse.IfNode:
			r.branch(&node.BranchNode)
		case *parse.WithNode:
			r.branch(&node.BranchNode)
		case *parse.RangeNode:
			r.branch(&node.BranchNode)
		case *parse.TemplateNode:
			r.templates = append(r.templates, reference{node.Name, int(node.Pos)})
			r.pipe(node.Pipe)
		}
	}
}

func (r *references) branch(node *parse.BranchNode) {
	r.pipe(node.Pipe)
	r.list(node.List)
	r.list(node.ElseList)
}

func (r *references) pipe(pipe *parse.PipeNode) {
	if pipe == nil {
		return
	}
	for _, command := range pipe.Cmds {
		if function, ok := command.Args[0].(*parse.IdentifierNode); ok && function.Ident == "include" {
			r.include(command.Args[1:])
		}
		for _, arg := range command.Args {
			r.operand(arg)
		}
	}
}

func (r *references) include(args []parse.Node) {
	if len(args) > 0 {
		if name, ok := args[0].(*parse.StringNode); ok {
			r.templates = append(r.templates, reference{name.Text, int(name.Pos)})
			return
		}
	}
	r.open = true
}

func (r *references) operand(node parse.Node) {
	switch node := node.(type) {
	case *parse.IdentifierNode:
		r.calls[node.Ident] = int(node.Pos)
		r.open = r.open || node.Ident == "tpl"
	case *parse.ChainNode:
		r.operand(node.Node)
	case *parse.PipeNode:
		r.pipe(node)
	}
}
