package syntax

import (
	"strings"
	"unicode/utf8"

	"github.com/segue-project/segue/internal/limits"
)

var lineEndings = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Parse parses a stage's template and the files of the library that it reaches, and resolves
// their names. An error is an *expanders.Error.
func Parse(source string, library map[string]string) (template *Template, err error) {
	t := &Template{Source: lineEndings.Replace(source)}
	defer func() {
		switch r := recover().(type) {
		case nil:
		case syntaxError:
			template = nil
			err = t.ErrorAt(r.pos, r.message)
		default:
			panic(r)
		}
	}()
	t.parse()
	l := &linker{stage: t, library: library, parsed: map[string]*Template{}}
	l.link(t)
	return t, nil
}

func (t *Template) parse() {
	for i, r := range t.Source {
		if r == utf8.RuneError && !strings.HasPrefix(t.Source[i:], string(utf8.RuneError)) {
			fail(t.start+Pos(i), "the template is not valid UTF-8")
		}
	}
	p := &parser{template: t, tokens: t.tokens()}
	t.Body.Stmts, _ = p.statements(token{})
	resolve(t)
}

// tokens runs the lexer, which counts from the start of its text, and moves the positions of
// its tokens or its error to those of the file.
func (t *Template) tokens() []token {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case syntaxError:
			panic(syntaxError{t.start + r.pos, r.message})
		default:
			panic(r)
		}
	}()
	tokens := lex(t.Source)
	for i := range tokens {
		tokens[i].pos += t.start
	}
	return tokens
}

type parser struct {
	template *Template
	tokens   []token
	depth    int
}

func (p *parser) peek() token { return p.tokens[0] }

func (p *parser) next() token {
	t := p.tokens[0]
	if t.kind != tokenEOF {
		p.tokens = p.tokens[1:]
	}
	return t
}

// is reports whether t is the given keyword or operator.
func (t token) is(text string) bool {
	return t.text == text && (t.kind == tokenName || t.kind == tokenOperator)
}

func (p *parser) at(text string) bool { return p.tokens[0].is(text) }

// atNameBefore reports whether a name and then text come next.
func (p *parser) atNameBefore(text string) bool {
	return p.tokens[0].kind == tokenName && p.tokens[1].is(text)
}

func (p *parser) accept(text string) bool {
	found := p.at(text)
	if found {
		p.next()
	}
	return found
}

func (p *parser) expect(text string) {
	if !p.accept(text) {
		fail(p.peek().pos, "expected %q, found %s", text, p.peek())
	}
}

func (p *parser) expectKind(kind tokenKind, what string) token {
	if p.peek().kind != kind {
		fail(p.peek().pos, "expected %s, found %s", what, p.peek())
	}
	return p.next()
}

// separated calls item for each element of a list with commas, through the closer.
func (p *parser) separated(closer string, item func()) {
	for !p.accept(closer) {
		item()
		if !p.at(closer) && !p.accept(",") {
			fail(p.peek().pos, `expected "," or %q, found %s`, closer, p.peek())
		}
	}
}

// descend guards the parser's own recursion. Defer ascend after it.
func (p *parser) descend() {
	p.depth++
	checkDepth(p.peek().pos, p.depth)
}

func (p *parser) ascend() { p.depth-- }

func checkDepth(pos Pos, depth int) {
	if depth > limits.RecursionDepth {
		fail(pos, "the template nests deeper than the recursion depth limit of %d: split this up with {%% set %%}",
			limits.RecursionDepth)
	}
}
