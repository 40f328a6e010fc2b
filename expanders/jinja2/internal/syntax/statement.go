package syntax

import (
	"slices"
	"strings"

	"github.com/segue-project/segue/expanders/jinja2/internal/value"
)

var tags = strings.Fields("autoescape block break call continue do filter for from if import include macro print raw set with")

// statements parses up to one of the tags that may end the body of opener, and
// returns that tag, the rest of which is not read yet. The last of ends is the
// one that closes opener. With no ends, it parses to the end of the template.
func (p *parser) statements(opener token, ends ...string) ([]Stmt, token) {
	var stmts []Stmt
	for {
		switch t := p.next(); t.kind {
		case tokenText:
			stmts = append(stmts, &Text{Pos: t.pos, Text: t.text})
		case tokenPrintOpen:
			stmts = append(stmts, &Print{Pos: t.pos, X: p.tuple(p.expression)})
			p.expectKind(tokenPrintClose, `"}}"`)
		case tokenTagOpen:
			tag := p.expectKind(tokenName, "the name of a tag")
			if slices.Contains(ends, tag.text) {
				return stmts, tag
			}
			if !slices.Contains(tags, tag.text) {
				p.refuseTag(tag, opener, ends)
			}
			stmts = append(stmts, p.statement(tag)...)
			p.expectKind(tokenTagClose, `"%}"`)
		default:
			if len(ends) > 0 {
				fail(opener.pos, "this %s is never closed: add {%% %s %%}", opener, ends[len(ends)-1])
			}
			return stmts, t
		}
	}
}

func (p *parser) refuseTag(tag, opener token, ends []string) {
	closes := strings.HasPrefix(tag.text, "end") || tag.is("else") || tag.is("elif")
	switch {
	case tag.is("extends"):
		fail(tag.pos, "%s is not supported: import a macro from the library, and fill it in with {%% call %%}", tag)
	case closes && len(ends) > 0:
		line, _ := p.template.Locate(opener.pos)
		fail(tag.pos, "unexpected %s: the %s on line %d needs {%% %s %%} first", tag, opener, line, ends[len(ends)-1])
	case closes:
		fail(tag.pos, "unexpected %s: no tag is open here", tag)
	}
	fail(tag.pos, "unknown tag %s%s", tag, value.Suggest(tag.text, slices.Concat(tags, ends)))
}

// body ends the current tag and parses the statements that it holds.
func (p *parser) body(opener token, ends ...string) ([]Stmt, token) {
	p.descend()
	defer p.ascend()
	p.accept(":")
	p.expectKind(tokenTagClose, `"%}"`)
	return p.statements(opener, ends...)
}

// closedBody parses a body that only the opener's own end tag can end.
func (p *parser) closedBody(opener token) Body {
	stmts, _ := p.body(opener, "end"+opener.text)
	return Body{Stmts: stmts}
}

func (p *parser) statement(tag token) []Stmt {
	var s Stmt
	switch tag.text {
	case "print":
		return p.prints(tag)
	case "if":
		s = p.ifTag(tag)
	case "for":
		s = p.forTag(tag)
	case "break", "continue":
		s = &Jump{Pos: tag.pos, Break: tag.is("break")}
	case "do":
		s = &Do{Pos: tag.pos, X: p.tuple(p.expression)}
	case "set":
		s = p.setTag(tag)
	case "filter":
		s = p.capture(tag, nil, p.filter(&Captured{tag.pos}))
	case "macro":
		m := &Macro{Pos: tag.pos, Target: p.variable()}
		p.parameters(m)
		m.Body = p.closedBody(tag)
		s = m
	case "call":
		s = p.callTag(tag)
	case "with":
		s = p.withTag(tag)
	case "autoescape":
		on := p.expression()
		s = &Autoescape{Pos: tag.pos, On: on, Body: p.closedBody(tag)}
	case "block":
		s = p.blockTag(tag)
	case "include":
		s = p.includeTag(tag)
	case "import":
		s = p.importTag(tag)
	case "from":
		s = p.fromTag(tag)
	default:
		fail(tag.pos, "write this tag as {%% raw %%}")
	}
	return []Stmt{s}
}

func (p *parser) prints(tag token) []Stmt {
	var stmts []Stmt
	for p.peek().kind != tokenTagClose {
		if stmts != nil {
			p.expect(",")
		}
		stmts = append(stmts, &Print{Pos: tag.pos, X: p.expression()})
	}
	return stmts
}

func (p *parser) ifTag(tag token) Stmt {
	s := &If{Pos: tag.pos}
	for {
		test := p.tuple(p.or)
		stmts, end := p.body(tag, "elif", "else", "endif")
		s.Branches = append(s.Branches, Branch{Test: test, Stmts: stmts})
		if end.is("else") {
			if p.at("if") {
				fail(end.pos, `write "elif" in place of "else if"`)
			}
			s.Else = p.closedBody(tag).Stmts
		}
		if !end.is("elif") {
			return s
		}
	}
}

func (p *parser) forTag(tag token) Stmt {
	s := &For{Pos: tag.pos}
	start := p.tokens
	s.Target = p.tuple(p.target)
	p.expect("in")
	s.Iter = p.tuple(p.or)
	if p.accept("if") {
		s.Test = p.expression()
		// The test has its own copy of the target, since it runs ahead of the
		// body whenever the body asks for loop.last or loop.length.
		again := &parser{tokens: start}
		s.TestTarget = again.tuple(again.target)
	}
	if p.accept("recursive") {
		s.Func = &Func{}
	}
	var end token
	s.Body.Stmts, end = p.body(tag, "else", "endfor")
	if end.is("else") {
		s.Else = p.closedBody(tag)
	}
	return s
}

func (p *parser) variable() *Name {
	t := p.expectKind(tokenName, "the name of a variable")
	if _, constant := keywordConstants[t.text]; constant {
		fail(t.pos, "cannot assign to the constant %s: choose another name", t)
	}
	return &Name{Pos: t.pos, Name: t.text}
}

func (p *parser) target() Expr {
	if !p.accept("(") {
		return p.variable()
	}
	p.descend()
	defer p.ascend()
	t := p.tuple(p.target)
	p.expect(")")
	return t
}

func (p *parser) setTarget() Expr {
	if !p.atNameBefore(".") {
		return p.target()
	}
	namespace := p.variable()
	p.next()
	t := p.expectKind(tokenName, `a name after "."`)
	return &Attr{Pos: t.pos, X: namespace, Name: t.text}
}

func (p *parser) setTag(tag token) Stmt {
	target := p.tuple(p.setTarget)
	if p.accept("=") {
		return &Set{Pos: tag.pos, Target: target, Value: p.tuple(p.expression)}
	}
	if p.at("[") || p.at(".") {
		fail(p.peek().pos, "set assigns to a name or to namespace.name: to change a dict, use {%% do d.update({...}) %%}")
	}
	return p.capture(tag, target, &Captured{tag.pos})
}

func (p *parser) capture(tag token, target, filters Expr) Stmt {
	for p.accept("|") {
		filters = p.filter(filters)
	}
	return &Capture{Pos: tag.pos, Target: target, Value: filters, Body: p.closedBody(tag)}
}

func (p *parser) parameters(m *Macro) {
	p.expect("(")
	seen, optional := map[string]bool{}, false
	p.separated(")", func() {
		name := p.variable()
		if seen[name.Name] {
			fail(name.Pos, "the parameter %q is declared twice", name.Name)
		}
		seen[name.Name] = true
		var fallback Expr
		if p.accept("=") {
			fallback = p.expression()
			optional = true
		} else if optional {
			fail(name.Pos, "the parameter %q needs a default, since one before it has one", name.Name)
		}
		m.Params = append(m.Params, name)
		m.Defaults = append(m.Defaults, fallback)
	})
}

func (p *parser) callTag(tag token) Stmt {
	caller := &Macro{Pos: tag.pos}
	if p.at("(") {
		p.parameters(caller)
	}
	call, ok := p.expression().(*Call)
	if !ok {
		fail(tag.pos, `"call" needs a call of a macro, as in {%% call name() %%}`)
	}
	caller.Body = p.closedBody(tag)
	return &CallBlock{Pos: tag.pos, Call: call, Caller: caller}
}

func (p *parser) withTag(tag token) Stmt {
	s := &With{Pos: tag.pos}
	for p.peek().kind != tokenTagClose {
		if s.Targets != nil {
			p.expect(",")
		}
		s.Targets = append(s.Targets, p.tuple(p.target))
		p.expect("=")
		s.Values = append(s.Values, p.expression())
	}
	s.Body = p.closedBody(tag)
	return s
}

func (p *parser) blockTag(tag token) Stmt {
	name := p.expectKind(tokenName, "the name of the block")
	if slices.ContainsFunc(p.template.Blocks, func(b *Block) bool { return b.Name == name.text }) {
		fail(name.pos, "the block %s is defined twice: rename one", name)
	}
	s := &Block{Pos: tag.pos, Name: name.text, Scoped: p.accept("scoped")}
	if p.at("required") {
		fail(p.peek().pos, `a required block can never be filled, because "extends" is not supported`)
	}
	p.template.Blocks = append(p.template.Blocks, s)
	s.Body = p.closedBody(tag)
	p.accept(name.text)
	return s
}
