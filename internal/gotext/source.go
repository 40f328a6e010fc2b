// Package gotext makes Go text templates safe to run in the controller.
//
// text/template cannot be interrupted and bounds neither output nor memory, and
// Helm's engine parses its templates itself. So Parse inserts calls into the
// text of a template, and a Guard supplies the functions that they call, along
// with bounded versions of sprig's and Helm's. The inserted calls change neither
// the output nor any line number. A render runs on its caller's goroutine.
//
// Link adds the templates of a Composition's library to a stage's own.
// Analyze tells what templates may read and print, and errs towards more.
package gotext

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template/parse"
	"unicode/utf8"

	"github.com/segue-project/segue/expanders"
)

// Source is a parsed template file. It is safe for concurrent use.
type Source struct {
	// Guarded is the text to execute, with the functions of a Guard.
	Guarded string
	// Calls maps each function that the text names to the offset of its first use.
	Calls map[string]int

	// File is the name of the text in a library. It is empty for any other.
	File string

	name, text string
	trees      map[string]*parse.Tree
	insertions []insertion
}

// insertion is text that Guarded has before an offset of the original.
type insertion struct {
	offset int
	text   string
	// blame is the offset at which a failure of the inserted call is reported.
	blame int
}

// Parse checks the syntax of a template, though not that its functions exist.
// Its error is an *expanders.Error.
func Parse(name, text string) (*Source, error) { return parseFile(name, "", text) }

func parseFile(name, file, text string) (*Source, error) {
	source := &Source{File: file, name: name, text: text, Calls: map[string]int{}}
	// The scan comes first, because it refuses nesting that would overflow the parser's stack.
	err := source.scan()
	if err != nil {
		return nil, err
	}
	source.trees, err = parseTrees(name, text)
	if err != nil {
		return nil, syntaxError(name, file, err)
	}
	slices.SortStableFunc(source.insertions, func(a, b insertion) int { return a.offset - b.offset })
	var guarded strings.Builder
	done := 0
	for _, in := range source.insertions {
		guarded.WriteString(text[done:in.offset])
		guarded.WriteString(in.text)
		done = in.offset
	}
	guarded.WriteString(text[done:])
	source.Guarded = guarded.String()
	return source, nil
}

// Trees parses Guarded, and returns the file and the templates that it defines, by name.
func (s *Source) Trees() (map[string]*parse.Tree, error) {
	return parseTrees(s.name, s.Guarded)
}

func parseTrees(name, text string) (map[string]*parse.Tree, error) {
	trees := map[string]*parse.Tree{}
	tree := parse.New(name)
	tree.Mode = parse.SkipFuncCheck
	_, err := tree.Parse(text, "", "", trees)
	return trees, err
}

func syntaxError(name, file string, err error) error {
	number, message, _ := strings.Cut(strings.TrimPrefix(err.Error(), "template: "+name+":"), ": ")
	line, _ := strconv.Atoi(number)
	message = strings.ReplaceAll(message, "started at "+name+":", "started at line ")
	if message == "unexpected EOF" {
		message = "unexpected end of the template: an {{ end }} is missing"
	}
	return &expanders.Error{File: file, Line: line, Message: strings.TrimPrefix(message, "template: ")}
}

// ErrorAt returns an error at an offset of the original text.
func (s *Source) ErrorAt(offset int, message string) *expanders.Error {
	before := s.text[:offset]
	return &expanders.Error{
		File:    s.File,
		Line:    1 + strings.Count(before, "\n"),
		Column:  1 + utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]),
		Message: message,
	}
}

// Offset turns a position in Guarded, as text/template's errors give it, into
// an offset of the original text.
func (s *Source) Offset(line, column int) int {
	offset := 0
	for ; line > 1; line-- {
		offset += strings.IndexByte(s.Guarded[offset:], '\n') + 1
	}
	offset += column
	for _, in := range s.insertions {
		if offset < in.offset {
			break
		}
		if offset < in.offset+len(in.text) {
			return in.blame
		}
		offset -= len(in.text)
	}
	return min(offset, len(s.text))
}

var insertedText = regexp.MustCompile(`\{\{(- )?_segue(Enter \d+ \d+|Leave)\}\}|\}\}\{\{_segue(Enter \d+|Step) \d+|` +
	`_segue(Leave|Inline)\}\}\{\{| \| _seguePrint|_segueSource |error calling _segue\w+: | at <_segue[^>]*>`)

// Clean removes the inserted calls from a message that quotes a template.
func Clean(message string) string { return insertedText.ReplaceAllString(message, "") }

// StartOfName moves an offset back to where its field or variable starts. The
// parser places a chain such as .a.b at its second name.
func (s *Source) StartOfName(offset int) int {
	if !strings.HasPrefix(s.text[offset:], ".") {
		return offset
	}
	for offset > 0 && wordEnd(s.text[:offset], offset-1) == offset {
		offset--
	}
	return offset
}
