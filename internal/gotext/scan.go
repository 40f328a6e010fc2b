package gotext

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/segue-project/segue/internal/limits"
)

// The functions that Parse inserts. A template may not name them itself.
const (
	reserved    = "_segue"
	enterFunc   = reserved + "Enter"
	leaveFunc   = reserved + "Leave"
	stepFunc    = reserved + "Step"
	inlineFunc  = reserved + "Inline"
	sourceFunc  = reserved + "Source"
	foreignFunc = reserved + "Foreign"
	// PrintFunc names the function that every printed value passes through.
	PrintFunc = reserved + "Print"
)

const (
	spaces = " \t\r\n"
	// rangeWeight is what a range adds to the nesting. An error unwinds nested
	// ranges in quadratic time, so they count for more than other blocks.
	rangeWeight = 4
	// blankBytes is the most white space in a template that is left without calls.
	// A blank definition must stay blank, or it would replace one of the same name.
	blankBytes = 256
)

var declaration = regexp.MustCompile(`^\$[\pL\p{Nd}_]*\s*:?=`)

// action is the inside of a pair of delimiters, without trim markers.
type action struct{ start, end int }

// body is a file, a definition or one branch of a block.
type body struct {
	keyword string
	opener  action
	// text counts the bytes that one run prints, apart from actions and inner blocks.
	text   int
	filled bool
	// nesting is the weight of the blocks around it, in its template.
	nesting int
	// template is the enclosing file or definition, and deepest the greatest nesting in that.
	template *body
	deepest  int
}

// scanner finds where calls are to be inserted. It has to be right only about
// text that the parser goes on to accept.
type scanner struct {
	*Source
	open []*body
}

func (s *Source) scan() error {
	file := &body{}
	file.template = file
	sc := scanner{Source: s, open: []*body{file}}
	for at, trim := 0, false; ; {
		text, _, found := strings.Cut(s.text[at:], "{{")
		at += len(text) + len("{{")
		if trim {
			text = strings.TrimLeft(text, spaces)
		}
		if found && at+1 < len(s.text) && s.text[at] == '-' && isSpace(s.text[at+1]) {
			text = strings.TrimRight(text, spaces)
			at += 2
		}
		current := sc.open[len(sc.open)-1]
		current.text += len(text)
		current.filled = current.filled || strings.TrimSpace(text) != ""
		if !found {
			break
		}
		end := actionEnd(s.text, at)
		if end < 0 {
			break
		}
		inside := action{start: at, end: end}
		trim = end-at >= 2 && s.text[end-1] == '-' && isSpace(s.text[end-2])
		if trim {
			inside.end -= 2
		}
		if !strings.HasPrefix(s.text[at:], "/*") {
			if err := sc.action(inside); err != nil {
				return err
			}
		}
		at = end + len("}}")
	}
	if file.filled || file.text > blankBytes {
		sc.insert(0, 0, "{{%s %d %d}}", enterFunc, file.deepest, file.text)
		if strings.HasSuffix(s.text, "{") {
			sc.insert(len(s.text), 0, " {{- %s}}", leaveFunc)
		} else {
			sc.insert(len(s.text), 0, "{{%s}}", leaveFunc)
		}
	}
	return nil
}

func (s *scanner) insert(offset, blame int, format string, args ...any) {
	s.insertions = append(s.insertions, insertion{offset: offset, blame: blame, text: fmt.Sprintf(format, args...)})
}

// action handles one action. A call goes inside its delimiters, as in
// "{{range . }}{{call -}}", so that the trim markers keep their neighbours.
func (s *scanner) action(a action) error {
	for a.start < a.end && isSpace(s.text[a.start]) {
		a.start++
	}
	text := s.text[a.start:a.end]
	keyword := text[:wordEnd(text, 0)]
	current := s.open[len(s.open)-1]
	if keyword != "define" && keyword != "end" {
		current.filled = true
	}
	parentheses, err := s.words(a)
	if err != nil {
		return err
	}
	current.template.deepest = max(current.template.deepest, current.nesting+parentheses)
	if current.template.deepest > maxNesting || len(s.open) > limits.RecursionDepth {
		return s.ErrorAt(a.start, errDepth.Error())
	}
	if keyword == "template" || keyword == "block" {
		s.insert(a.start, a.start, "%s}}{{", inlineFunc)
	}
	switch keyword {
	case "define", "block":
		definition := &body{keyword: "define", opener: a}
		definition.template = definition
		s.open = append(s.open, definition)
	case "range":
		s.push(keyword, a, current, rangeWeight)
	case "if", "with":
		s.push(keyword, a, current, 1)
	case "else":
		s.pop(a)
		s.push(keyword, a, current, 1)
	case "end":
		s.pop(a)
	case "template", "break", "continue":
	default:
		switch {
		case declaration.MatchString(text):
		case strings.HasSuffix(strings.TrimRight(text, spaces), "|"):
			s.insert(a.end, a.start, " %s", PrintFunc)
		default:
			s.insert(a.end, a.start, " | %s", PrintFunc)
		}
	}
	return nil
}

func (s *scanner) push(keyword string, opener action, outer *body, weight int) {
	s.open = append(s.open, &body{keyword: keyword, opener: opener, nesting: outer.nesting + weight, template: outer.template})
}

func (s *scanner) pop(closer action) {
	if len(s.open) == 1 {
		return
	}
	b := s.open[len(s.open)-1]
	s.open = s.open[:len(s.open)-1]
	switch {
	case b.keyword == "define":
		if b.filled || b.text > blankBytes {
			s.insert(b.opener.end, b.opener.start, "}}{{%s %d %d", enterFunc, b.deepest, b.text)
			s.insert(closer.start, closer.start, "%s}}{{", leaveFunc)
		}
	case b.keyword == "range" || b.text > 0:
		s.insert(b.opener.end, b.opener.start, "}}{{%s %d", stepFunc, b.text)
	}
}

// words records the functions that an action names, and returns how deep its parentheses nest.
func (s *scanner) words(a action) (int, error) {
	text := s.text[:a.end]
	depth, deepest := 0, 0
	for at := a.start; at < a.end; {
		end := wordEnd(text, at)
		if end == at {
			depth += parenthesis(text[at])
			deepest = max(deepest, depth)
			if deepest > limits.RecursionDepth {
				return 0, s.ErrorAt(at, errDepth.Error())
			}
			at = skip(text, at)
			continue
		}
		name, _, _ := strings.Cut(text[at:end], ".")
		if strings.HasPrefix(name, reserved) {
			return 0, s.ErrorAt(at, fmt.Sprintf("unknown function %q", name))
		}
		if _, seen := s.Calls[name]; !seen && isFunction(name) {
			s.Calls[name] = at
		}
		if name == "tpl" {
			s.guardOperand(text, end)
		}
		at = end
	}
	return deepest, nil
}

// guardOperand inserts a call that adds the guard's calls to the text given to tpl.
func (s *scanner) guardOperand(text string, start int) {
	for start < len(text) && isSpace(text[start]) {
		start++
	}
	end := start
	for depth := 0; end < len(text) && (depth > 0 || !strings.ContainsRune(spaces+"|)", rune(text[end]))); end = skip(text, end) {
		depth += parenthesis(text[end])
	}
	if end > start {
		s.insert(start, start, "(%s ", sourceFunc)
		s.insert(end, start, ")")
	}
}

func isFunction(word string) bool {
	switch word {
	case "", "block", "break", "continue", "define", "else", "end", "false", "if", "nil", "range", "template", "true", "with":
		return false
	}
	return word[0] != '$' && (word[0] < '0' || word[0] > '9')
}

// actionEnd returns the offset of the delimiter that closes an action, or -1.
func actionEnd(text string, at int) int {
	if strings.HasPrefix(text[at:], "/*") {
		length := strings.Index(text[at+2:], "*/")
		if length < 0 {
			return -1
		}
		at += length + len("/**/")
	}
	for ; at < len(text); at = skip(text, at) {
		if strings.HasPrefix(text[at:], "}}") {
			return at
		}
	}
	return -1
}

// skip returns the offset after the byte or the quoted constant at an offset.
func skip(text string, at int) int {
	quote := text[at]
	if quote != '"' && quote != '\'' && quote != '`' {
		return at + 1
	}
	for at++; at < len(text) && text[at] != quote; at++ {
		if text[at] == '\\' && quote != '`' {
			at++
		}
	}
	return min(at+1, len(text))
}

// wordEnd returns the end of the name, field, variable or number at an offset.
func wordEnd(text string, at int) int {
	for ; at < len(text); at++ {
		c := text[at]
		letter := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || c >= utf8.RuneSelf
		if !letter && (c < '0' || c > '9') && c != '_' && c != '.' && c != '$' {
			break
		}
	}
	return at
}

func parenthesis(c byte) int {
	switch c {
	case '(':
		return 1
	case ')':
		return -1
	}
	return 0
}

func isSpace(c byte) bool { return strings.IndexByte(spaces, c) >= 0 }
