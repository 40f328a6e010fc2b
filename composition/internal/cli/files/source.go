package files

import (
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/internal/fieldpath"
)

// file is the decoded text of a file.
type file struct {
	name  string
	lines []string
}

// Source finds the parts of a value in the file that it was read from. The zero
// Source has no place.
type Source struct {
	file *file
	// node is nil if only the start is known. key is the key that it stands under.
	node, key *yaml.Node
	// start is the line of the value, and the shifts turn a node's position into the file's.
	start, lineShift, columnShift int
	// whole says that the value is a string, and all of the file's text.
	whole bool
}

// wholeFile returns the Source of a string that is a file's text.
func wholeFile(name, text string) Source {
	node := &yaml.Node{Kind: yaml.ScalarNode, Value: text, Line: 1, Column: 1}
	return Source{file: &file{name, strings.Split(text, "\n")}, node: node, whole: true}
}

func (v value) source(f *file) Source {
	source := Source{file: f, node: v.node, start: v.line}
	if v.node != nil {
		source.lineShift = v.line - v.node.Line
	}
	return source
}

// Place returns where the value is, or its key if it has one.
func (s Source) Place() diag.Position {
	switch {
	case s.key != nil:
		return s.place(s.key.Line+s.lineShift, s.key.Column+s.columnShift)
	case s.node != nil:
		return s.place(s.node.Line+s.lineShift, s.node.Column+s.columnShift)
	default:
		return s.place(s.start, 1)
	}
}

func (s Source) place(line, column int) diag.Position {
	if s.file == nil {
		return diag.Position{}
	}
	line = min(max(line, 1), len(s.file.lines))
	return diag.Position{File: s.file.name, Line: line, Column: column, Text: s.file.lines[line-1]}
}

// At returns the part at a path, or else the nearest one above it that is written out.
func (s Source) At(path fieldpath.Path) Source {
	for _, step := range path {
		key, node := below(s.node, step)
		if node == nil {
			break
		}
		s.key, s.node = key, node
	}
	return s
}

// Field is At for a path of keys.
func (s Source) Field(keys ...string) Source {
	var path fieldpath.Path
	for _, key := range keys {
		path = path.Key(key)
	}
	return s.At(path)
}

// Item is At for one item of a list.
func (s Source) Item(index int) Source { return s.At(fieldpath.Path{}.Index(index)) }

func resolved(node *yaml.Node) *yaml.Node {
	if node != nil && node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func below(node *yaml.Node, step fieldpath.Step) (key, value *yaml.Node) {
	node = resolved(node)
	switch {
	case node == nil:
	case step.InList && node.Kind == yaml.SequenceNode && step.Index < len(node.Content):
		return nil, node.Content[step.Index]
	case !step.InList && node.Kind == yaml.MappingNode:
		var merged []*yaml.Node
		for i := 0; i < len(node.Content); i += 2 {
			key, value := node.Content[i], node.Content[i+1]
			switch {
			case key.Value == step.Key:
				return key, value
			case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
				merged = value.Content
			case key.Tag == "!!merge":
				merged = []*yaml.Node{value}
			}
		}
		for _, other := range merged {
			key, value := below(other, step)
			if value != nil {
				return key, value
			}
		}
	}
	return nil, nil
}

// Text returns the value if it is a string.
func (s Source) Text() string {
	node := resolved(s.node)
	if node != nil && node.Kind == yaml.ScalarNode {
		return node.Value
	}
	return ""
}

// InText returns the place of a line and column of the value, which is a string.
// Column 0 stands for the line's first word. It fails where the file spells that
// line in another way, as with escapes or folding.
func (s Source) InText(line, column int) (diag.Position, bool) {
	node, lines := resolved(s.node), strings.Split(s.Text(), "\n")
	if node == nil || line < 1 || line > len(lines) {
		return diag.Position{}, false
	}
	text := lines[line-1]
	if column == 0 {
		column = 1 + len(text) - len(strings.TrimLeft(text, " "))
	}
	if s.whole {
		return s.place(line, column), true
	}
	place := s.place(node.Line+s.lineShift, 0)
	skipped := 0
	if node.Style&yaml.LiteralStyle != 0 {
		place = s.place(place.Line+line, 0)
		skipped = len(place.Text) - len(text)
		if !strings.HasSuffix(place.Text, text) {
			return diag.Position{}, false
		}
	} else {
		runes := []rune(place.Text)
		skipped = len(string(runes[:min(node.Column+s.columnShift-1, len(runes))]))
		if text == "" || strings.Count(place.Text[skipped:], text) != 1 {
			return diag.Position{}, false
		}
		skipped += strings.Index(place.Text[skipped:], text)
	}
	place.Column = utf8.RuneCountInString(place.Text[:skipped]) + column
	return place, true
}

// Inner returns the Source of the YAML inside a literal block scalar or a whole file. For any other value
// it returns s.
func (s Source) Inner() Source {
	var root yaml.Node
	node := resolved(s.node)
	if node == nil || node.Style&yaml.LiteralStyle == 0 && !s.whole || yaml.Unmarshal([]byte(node.Value), &root) != nil || len(root.Content) == 0 {
		return s
	}
	inner := root.Content[0]
	first, ok := s.InText(inner.Line, inner.Column)
	if !ok {
		return s
	}
	return Source{file: s.file, node: inner, lineShift: first.Line - inner.Line, columnShift: first.Column - inner.Column}
}
