package syntax

import (
	"slices"
	"strings"
)

var keywordConstants = map[string]any{
	"true": true, "True": true, "false": false, "False": false, "none": nil, "None": nil,
}

// tuple parses one item, or several with commas and no parentheses.
func (p *parser) tuple(item func() Expr) Expr {
	first := item()
	if !p.at(",") {
		return first
	}
	t := &Tuple{Pos: first.Position(), Items: []Expr{first}}
	for p.accept(",") && !p.atTupleEnd() {
		t.Items = append(t.Items, item())
	}
	return t
}

func (p *parser) atTupleEnd() bool {
	kind := p.peek().kind
	return kind == tokenPrintClose || kind == tokenTagClose || p.at(")")
}

func (p *parser) expression() Expr {
	p.descend()
	defer p.ascend()
	x := p.or()
	for p.at("if") {
		cond := &Cond{Pos: p.next().pos, Then: x}
		cond.Test = p.or()
		if p.accept("else") {
			cond.Else = p.expression()
		}
		x = cond
	}
	return x
}

// binary parses one level of left-associative operators.
func (p *parser) binary(operand func() Expr, ops ...string) Expr {
	x := operand()
	for slices.ContainsFunc(ops, p.at) {
		op := p.next()
		x = &Binary{Pos: op.pos, Op: op.text, X: x, Y: operand()}
	}
	return x
}

func (p *parser) or() Expr      { return p.binary(p.and, "or") }
func (p *parser) and() Expr     { return p.binary(p.not, "and") }
func (p *parser) sum() Expr     { return p.binary(p.concat, "+", "-") }
func (p *parser) product() Expr { return p.binary(p.power, "*", "/", "//", "%") }
func (p *parser) power() Expr   { return p.binary(p.filtered, "**") }

func (p *parser) not() Expr {
	if !p.at("not") {
		return p.comparison()
	}
	p.descend()
	defer p.ascend()
	pos := p.next().pos
	return &Unary{Pos: pos, Op: "not", X: p.not()}
}

func (p *parser) comparison() Expr {
	x := p.sum()
	chain := &Compare{Pos: p.peek().pos, Items: []Expr{x}}
	for {
		switch {
		case slices.ContainsFunc([]string{"==", "!=", "<", "<=", ">", ">=", "in"}, p.at):
			chain.Ops = append(chain.Ops, p.next().text)
		case p.at("not") && p.atNameBefore("in"):
			p.next()
			p.next()
			chain.Ops = append(chain.Ops, "not in")
		case chain.Ops == nil:
			return x
		default:
			return chain
		}
		chain.Items = append(chain.Items, p.sum())
	}
}

func (p *parser) concat() Expr {
	x := p.product()
	if !p.at("~") {
		return x
	}
	c := &Concat{Pos: p.peek().pos, Items: []Expr{x}}
	for p.accept("~") {
		c.Items = append(c.Items, p.product())
	}
	return c
}

func (p *parser) filtered() Expr {
	x := p.signed()
	for {
		switch {
		case p.accept("|"):
			x = p.filter(x)
		case p.accept("is"):
			x = p.test(x)
		case p.at("("):
			x = p.call(x)
		default:
			return x
		}
	}
}

func (p *parser) signed() Expr {
	if !p.at("-") && !p.at("+") {
		return p.postfix(p.primary())
	}
	p.descend()
	defer p.ascend()
	op := p.next()
	return &Unary{Pos: op.pos, Op: op.text, X: p.signed()}
}

func (p *parser) primary() Expr {
	t := p.next()
	switch {
	case t.kind == tokenName:
		if v, ok := keywordConstants[t.text]; ok {
			return &Const{Pos: t.pos, Value: v}
		}
		return &Name{Pos: t.pos, Name: t.text}
	case t.kind == tokenLiteral:
		return p.literal(t)
	case t.is("("):
		if p.accept(")") {
			return &Tuple{Pos: t.pos}
		}
		x := p.tuple(p.expression)
		p.expect(")")
		return x
	case t.is("["):
		list := &List{Pos: t.pos}
		p.separated("]", func() { list.Items = append(list.Items, p.expression()) })
		return list
	case t.is("{"):
		dict := &Dict{Pos: t.pos}
		p.separated("}", func() {
			dict.Keys = append(dict.Keys, p.expression())
			p.expect(":")
			dict.Values = append(dict.Values, p.expression())
		})
		return dict
	case t.is("."):
		fail(t.pos, `expected an expression, found ".": put a Go template between {%% raw %%} and {%% endraw %%}`)
	}
	panic(syntaxError{t.pos, "expected an expression, found " + t.String()})
}

// literal joins adjacent strings into one.
func (p *parser) literal(t token) Expr {
	s, ok := t.literal.(string)
	if !ok {
		return &Const{Pos: t.pos, Value: t.literal}
	}
	parts := []string{s}
	for {
		s, ok = p.peek().literal.(string)
		if !ok {
			return &Const{Pos: t.pos, Value: strings.Join(parts, "")}
		}
		parts = append(parts, s)
		p.next()
	}
}

func (p *parser) postfix(x Expr) Expr {
	for {
		switch {
		case p.accept("."):
			if _, ok := p.peek().literal.(int64); ok {
				t := p.next()
				x = &Index{Pos: t.pos, X: x, Key: &Const{Pos: t.pos, Value: t.literal}}
				continue
			}
			t := p.expectKind(tokenName, `a name after "."`)
			x = &Attr{Pos: t.pos, X: x, Name: t.text}
		case p.at("["):
			x = p.subscript(x)
			p.expect("]")
		case p.at("("):
			x = p.call(x)
		default:
			return x
		}
	}
}

func (p *parser) subscript(x Expr) Expr {
	pos := p.next().pos
	omitted := &Const{Pos: pos}
	slice := &Slice{Pos: pos, X: x, Start: omitted, Stop: omitted, Step: omitted}
	if !p.at(":") {
		slice.Start = p.tuple(p.expression)
	}
	if !p.accept(":") {
		return &Index{Pos: pos, X: x, Key: slice.Start}
	}
	if !p.at(":") && !p.at("]") {
		slice.Stop = p.expression()
	}
	if p.accept(":") && !p.at("]") {
		slice.Step = p.expression()
	}
	return slice
}

func (p *parser) call(callee Expr) Expr {
	return &Call{Pos: callee.Position(), Func: callee, Args: p.arguments()}
}

// arguments parses a list in parentheses, if one comes next.
func (p *parser) arguments() Args {
	var args Args
	if !p.accept("(") {
		return args
	}
	named := map[string]bool{}
	p.separated(")", func() {
		t := p.peek()
		inOrder := args.StarStar == nil
		switch {
		case p.accept("**"):
			args.StarStar = p.expression()
		case p.accept("*"):
			inOrder = inOrder && args.Star == nil
			args.Star = p.expression()
		case p.atNameBefore("="):
			if named[t.text] {
				fail(t.pos, "the argument %s is given twice", t)
			}
			named[t.text] = true
			p.next()
			p.next()
			args.Names = append(args.Names, t.text)
			args.Named = append(args.Named, p.expression())
		default:
			inOrder = inOrder && args.Star == nil && args.Names == nil
			args.Positional = append(args.Positional, p.expression())
		}
		if !inOrder {
			fail(t.pos, "this argument is out of order: write positional ones, then named ones and *list, then **dict")
		}
	})
	return args
}

func (p *parser) dottedName(what string) token {
	t := p.expectKind(tokenName, what)
	parts := []string{t.text}
	for p.accept(".") {
		parts = append(parts, p.expectKind(tokenName, what).text)
	}
	t.text = strings.Join(parts, ".")
	return t
}

func (p *parser) filter(x Expr) Expr {
	name := p.dottedName("the name of a filter")
	return &Filter{Pos: name.pos, X: x, Name: name.text, Args: p.arguments()}
}

func (p *parser) test(x Expr) Expr {
	negated := p.accept("not")
	name := p.dottedName("the name of a test")
	test := &Test{Pos: name.pos, X: x, Name: name.text}
	switch t := p.peek(); {
	case t.is("("):
		test.Args = p.arguments()
	case t.is("is"):
		fail(t.pos, `tests cannot be chained: join them with "and"`)
	case t.is("else"), t.is("or"), t.is("and"):
	case t.kind == tokenName, t.kind == tokenLiteral, t.is("["), t.is("{"):
		test.Args.Positional = []Expr{p.postfix(p.primary())}
	}
	if negated {
		return &Unary{Pos: name.pos, Op: "not", X: test}
	}
	return test
}
