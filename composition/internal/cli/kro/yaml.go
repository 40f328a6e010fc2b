package kro

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/internal/fieldpath"
)

// This file builds YAML as nodes, since those keep their keys in the order of writing.

func mapping() *yaml.Node { return &yaml.Node{Kind: yaml.MappingNode} }

func sequence(items ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.SequenceNode, Content: items}
}

// inline has a mapping or a sequence printed on one line.
func inline(node *yaml.Node) *yaml.Node {
	node.Style = yaml.FlowStyle
	return node
}

// scalar returns a node that kubectl reads back as the same JSON scalar.
func scalar(value any) *yaml.Node {
	text, isText := value.(string)
	// The library writes a block that starts with white space wrongly, and does not quote a merge key.
	if isText && (text == "<<" || strings.TrimLeft(text, " \t\r\n") != text) {
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text, Style: yaml.DoubleQuotedStyle}
	}
	node := &yaml.Node{}
	_ = node.Encode(value) // a JSON scalar always encodes
	return node
}

// get returns the value of a key, or nil.
func get(mapping *yaml.Node, key string) *yaml.Node {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == key {
			return pair[1]
		}
	}
	return nil
}

// set replaces the value of a key, or adds the key at the end.
func set(mapping *yaml.Node, key string, value *yaml.Node) {
	existing := get(mapping, key)
	if existing != nil {
		*existing = *value
		return
	}
	mapping.Content = append(mapping.Content, scalar(key), value)
}

func setUnlessEmpty(mapping *yaml.Node, key string, value *yaml.Node) {
	if len(value.Content) > 0 || value.Value != "" {
		set(mapping, key, value)
	}
}

func encode(node *yaml.Node) string {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	// The nodes are well formed, and a Builder takes every write.
	_ = encoder.Encode(node)
	_ = encoder.Close()
	return text.String()
}

// textFunc gives the text that takes the place of a string or a key at a path of the definition.
type textFunc func(path fieldpath.Path, text string) string

func unchanged(_ fieldpath.Path, text string) string { return text }

// copy returns the value at a path of the definition, with its keys in the order of the file.
func (d *definition) copy(path fieldpath.Path, convertKey, convertString textFunc) *yaml.Node {
	switch value := d.value(path).(type) {
	case map[string]any:
		node := mapping()
		for _, key := range keysAsWritten(value, d.document.Source.At(path)) {
			field := path.Key(key)
			node.Content = append(node.Content, scalar(convertKey(field, key)), d.copy(field, convertKey, convertString))
		}
		return node
	case []any:
		node := sequence()
		for i := range value {
			node.Content = append(node.Content, d.copy(path.Index(i), convertKey, convertString))
		}
		return node
	case string:
		return scalar(convertString(path, value))
	default:
		return scalar(value)
	}
}

func keysAsWritten(fields map[string]any, source files.Source) []string {
	keys := slices.Sorted(maps.Keys(fields))
	slices.SortStableFunc(keys, func(a, b string) int {
		first, second := source.Field(a).Place(), source.Field(b).Place()
		return cmp.Or(cmp.Compare(first.Line, second.Line), cmp.Compare(first.Column, second.Column))
	})
	return keys
}
