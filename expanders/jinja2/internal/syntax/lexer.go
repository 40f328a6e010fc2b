package syntax

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/segue-project/segue/expanders/jinja2/internal/value"
)

type tokenKind int

const (
	tokenEOF tokenKind = iota
	tokenText
	tokenPrintOpen
	tokenPrintClose
	tokenTagOpen
	tokenTagClose
	tokenName
	tokenLiteral
	tokenOperator
)

type token struct {
	kind    tokenKind
	pos     Pos
	text    string
	literal any
}

func (t token) String() string {
	if t.kind == tokenEOF {
		return "the end of the template"
	}
	return value.Quoted(t.text)
}

// syntaxError is what the lexer, parser and resolver panic with. Parse recovers it.
type syntaxError struct {
	pos     Pos
	message string
}

func fail(pos Pos, format string, args ...any) {
	panic(syntaxError{pos, fmt.Sprintf(format, args...)})
}

var (
	rawOpen   = regexp.MustCompile(`^\s*raw\s*(-?)%\}`)
	rawClose  = regexp.MustCompile(`\{%([-+]?)\s*endraw\s*([-+]?)%\}`)
	operators = strings.Fields("** // == != <= >= + - * / % ~ < > = . : | , ( ) [ ] { }")
)

type lexer struct {
	src    string
	at     int
	tokens []token
}

func lex(src string) []token {
	l := &lexer{src: src}
	for l.at < len(src) {
		open := l.findOpening()
		if open < 0 {
			l.text(len(src), false)
			break
		}
		inside := open + 2
		l.text(open, strings.HasPrefix(src[inside:], "-"))
		if inside < len(src) && (src[inside] == '-' || src[inside] == '+') {
			inside++
		}
		l.at = inside
		switch {
		case src[open+1] == '#':
			l.comment(open)
		case src[open+1] == '{':
			l.code(open, tokenPrintOpen, tokenPrintClose, "}}")
		case !l.raw(open):
			l.code(open, tokenTagOpen, tokenTagClose, "%}")
		}
	}
	return append(l.tokens, token{kind: tokenEOF, pos: Pos(len(src))})
}

func (l *lexer) findOpening() int {
	for i := l.at; i+1 < len(l.src); i++ {
		if l.src[i] == '{' && strings.IndexByte("{%#", l.src[i+1]) >= 0 {
			return i
		}
	}
	return -1
}

func (l *lexer) text(end int, trim bool) {
	text := l.src[l.at:end]
	if trim {
		text = strings.TrimRightFunc(text, value.IsSpace)
	}
	if text != "" {
		l.tokens = append(l.tokens, token{kind: tokenText, pos: Pos(l.at), text: text})
	}
}

// resume continues at an offset, after any white space there if trim is set.
func (l *lexer) resume(at int, trim bool) {
	l.at = at
	if trim {
		l.at = len(l.src) - len(strings.TrimLeftFunc(l.src[at:], value.IsSpace))
	}
}

func (l *lexer) comment(open int) {
	body, _, closed := strings.Cut(l.src[l.at:], "#}")
	if !closed {
		fail(Pos(open), `this comment is never closed: add "#}", or write {{ '{#' }} for the text itself`)
	}
	l.resume(l.at+len(body)+2, strings.HasSuffix(body, "-"))
}

// raw reads a raw block, if one starts here.
func (l *lexer) raw(open int) bool {
	start := rawOpen.FindStringSubmatch(l.src[l.at:])
	if start == nil {
		return false
	}
	l.resume(l.at+len(start[0]), start[1] == "-")
	rest := l.src[l.at:]
	end := rawClose.FindStringSubmatchIndex(rest)
	if end == nil {
		fail(Pos(open), `this "raw" is never closed: add {%% endraw %%}`)
	}
	l.text(l.at+end[0], rest[end[2]:end[3]] == "-")
	l.resume(l.at+end[1], rest[end[4]:end[5]] == "-")
	return true
}

// code reads the inside of {{ }} or {% %}. The closer counts only outside
// brackets, so that a nested dict may end in "}}".
func (l *lexer) code(open int, opening, closing tokenKind, closer string) {
	l.tokens = append(l.tokens, token{kind: opening, pos: Pos(open), text: l.src[open : open+2]})
	var brackets []token
	for {
		l.resume(l.at, true)
		rest := l.src[l.at:]
		if rest == "" {
			fail(Pos(open), "this %q is never closed: add %q", l.src[open:open+2], closer)
		}
		sign := 0
		if rest[0] == '-' || rest[0] == '+' && closing == tokenTagClose {
			sign = 1
		}
		if len(brackets) == 0 && strings.HasPrefix(rest[sign:], closer) {
			l.tokens = append(l.tokens, token{kind: closing, pos: Pos(l.at), text: closer})
			l.resume(l.at+sign+2, rest[0] == '-')
			return
		}
		t := l.word(rest)
		if t.kind == tokenOperator {
			brackets = balance(brackets, t)
		}
		l.tokens = append(l.tokens, t)
		l.at += len(t.text)
	}
}

func balance(open []token, t token) []token {
	const opening, closing = "([{", ")]}"
	switch {
	case strings.Contains(opening, t.text):
		return append(open, t)
	case !strings.Contains(closing, t.text):
		return open
	case len(open) == 0:
		fail(t.pos, "%s closes nothing: remove it, or complete the tag's ending", t)
	}
	last := open[len(open)-1]
	if want := closing[strings.Index(opening, last.text)]; want != t.text[0] {
		fail(t.pos, `expected "%c" to close %s, found %s`, want, last, t)
	}
	return open[:len(open)-1]
}

func (l *lexer) word(rest string) token {
	pos := Pos(l.at)
	first, _ := utf8.DecodeRuneInString(rest)
	switch {
	case first == '"' || first == '\'':
		return stringLiteral(pos, rest)
	case first >= '0' && first <= '9':
		return numberLiteral(pos, rest, l.src[l.at-1] == '.')
	case first == '_' || unicode.IsLetter(first):
		after := strings.TrimLeftFunc(rest, func(r rune) bool {
			return r == '_' || unicode.In(r, unicode.L, unicode.Nd, unicode.Mn, unicode.Mc)
		})
		return token{kind: tokenName, pos: pos, text: rest[:len(rest)-len(after)]}
	}
	for _, op := range operators {
		if strings.HasPrefix(rest, op) {
			return token{kind: tokenOperator, pos: pos, text: op}
		}
	}
	hint := "put text that is not Jinja between {% raw %} and {% endraw %}"
	if first == '&' || first == '!' {
		hint = `the logical operators are "and", "or" and "not"`
	}
	panic(syntaxError{pos, fmt.Sprintf("unexpected character %q: %s", first, hint)})
}
