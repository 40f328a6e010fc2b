package builtin

import (
	"io"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/segue-project/segue/expanders/jinja2/internal/value"
)

const (
	longestPattern = 4096
	// instructionSize is the cost of one instruction of a compiled pattern.
	instructionSize     = 256
	instructionsPerStep = 16
)

// pattern is a regular expression whose searches are metered. The regexp
// package can be stopped only through a reader, and a reader cannot start in
// the middle of a text; so a later search starts one character early, with a
// form of the pattern that skips it. That keeps ^ and \b right.
type pattern struct {
	// In both forms, group 1 is the whole match.
	atStart, later *regexp.Regexp
	stepsPerRune   int
}

func compilePattern(rt *value.Runtime, source string) *pattern {
	if len(source) > longestPattern {
		panic(value.Failf("the pattern exceeds the limit of %d bytes", longestPattern))
	}
	rt.Allocate(int64(len(source)), instructionSize)
	must := func(err error) {
		if err != nil {
			panic(value.Failf("the pattern must be in RE2 syntax, which has no lookaround or backreference: %v", err))
		}
	}
	tree, err := syntax.Parse(source, syntax.Perl)
	must(err)
	size := instructions(tree)
	// Each instruction may hold a thread, with two offsets for each group.
	rt.Allocate(int64(size), instructionSize+32*tree.MaxCap())
	p := &pattern{stepsPerRune: 1 + size*(1+tree.MaxCap()/8)/instructionsPerStep}
	p.atStart, err = regexp.Compile("(" + source + ")")
	must(err)
	p.later, err = regexp.Compile("(?s:.)(" + source + ")")
	must(err)
	return p
}

func instructions(tree *syntax.Regexp) int {
	n := 1
	if tree.Op == syntax.OpLiteral {
		n = len(tree.Rune)
	}
	for _, sub := range tree.Sub {
		n += instructions(sub)
	}
	return n * max(1, tree.Min, tree.Max)
}

type meteredReader struct {
	io.RuneReader
	rt    *value.Runtime
	steps int
}

func (r meteredReader) ReadRune() (rune, int, error) {
	r.rt.Step(r.steps)
	return r.RuneReader.ReadRune()
}

// find returns the offsets of the next match and its groups, or nil.
func (p *pattern) find(rt *value.Runtime, s string, from int) []int {
	re := p.atStart
	if from > 0 {
		_, size := utf8.DecodeLastRuneInString(s[:from])
		re = p.later
		from -= size
	}
	match := re.FindReaderSubmatchIndex(meteredReader{strings.NewReader(s[from:]), rt, p.stepsPerRune})
	if match == nil {
		return nil
	}
	for i := range match {
		if match[i] >= 0 {
			match[i] += from
		}
	}
	return match[2:]
}

// replacementPart is literal text, or a group if that is not negative.
type replacementPart struct {
	text  string
	group int
}

var replacementEscape = regexp.MustCompile(`^\\(?:g<(\w+)>|([1-9][0-9]?)|([\\nrt]))`)

// parseReplacement reads Python's \1, \g<1> and \g<name>.
func (p *pattern) parseReplacement(rt *value.Runtime, s string) []replacementPart {
	var parts []replacementPart
	for {
		rt.AllocateItems(2)
		i := strings.IndexByte(s, '\\')
		if i < 0 {
			return append(parts, replacementPart{s, -1})
		}
		m := replacementEscape.FindStringSubmatch(s[i:])
		if m == nil {
			panic(value.Failf(`the replacement has an unknown escape: use \1, \g<name>, \n, \r, \t or \\`))
		}
		part := replacementPart{group: -1}
		if m[3] != "" {
			part.text = string("\\\n\r\t"[strings.Index(`\nrt`, m[3])])
		} else {
			part.group = p.group(m[1] + m[2])
		}
		parts = append(parts, replacementPart{s[:i], -1}, part)
		s = s[i+len(m[0]):]
	}
}

func (p *pattern) group(name string) int {
	n, err := strconv.Atoi(name)
	if err != nil {
		n = p.atStart.SubexpIndex(name) - 1
	}
	if n < 0 || n >= p.atStart.NumSubexp() {
		panic(value.Failf("the replacement refers to the group %s, which the pattern lacks", value.Quoted(name)))
	}
	return n
}

func regexReplace(rt *value.Runtime, v any, args bound) any {
	s, source := rt.Str(value.Defined(v)), value.NeedString(args[0], "the pattern")
	rt.Scan(source)
	p := rt.Memo(source, func() any { return compilePattern(rt, source) }).(*pattern)
	replacement := value.NeedString(args[1], "the replacement")
	rt.Scan(replacement)
	parts := p.parseReplacement(rt, replacement)
	most := value.NeedInt(args[2], "the count")
	b, copied := rt.NewBuilder(), 0
	for n, from := int64(0), 0; from <= len(s) && (most == 0 || n < most); n++ {
		match := p.find(rt, s, from)
		if match == nil {
			break
		}
		b.Add(s[copied:match[0]])
		for _, part := range parts {
			if g := 2 * part.group; g >= 0 && match[g] >= 0 {
				part.text = s[match[g]:match[g+1]]
			}
			b.Add(part.text)
		}
		copied = match[1]
		from = match[1]
		if match[0] == match[1] {
			_, size := utf8.DecodeRuneInString(s[from:])
			from += max(size, 1)
		}
	}
	b.Add(s[copied:])
	return b.String()
}
