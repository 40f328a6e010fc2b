package convert

import (
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	kyaml "sigs.k8s.io/yaml"

	"github.com/segue-project/segue/composition/internal/conversion"
	"github.com/segue-project/segue/composition/internal/kube"
)

// objectsIn returns a document's object, or those that it lists.
func objectsIn(root *yaml.Node) []*yaml.Node {
	if at := keyIndex(root, "items"); at >= 0 && strings.HasSuffix(scalarAt(root, "kind"), "List") {
		return root.Content[at+1].Content
	} else if root.Kind == yaml.SequenceNode {
		return root.Content
	}
	return []*yaml.Node{root}
}

// keyIndex returns where a mapping's content has a key, or -1. The value follows it.
func keyIndex(mapping *yaml.Node, key string) int {
	for i := 0; mapping != nil && mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i
		}
	}
	return -1
}

func scalarAt(mapping *yaml.Node, key string) string {
	if at := keyIndex(mapping, key); at >= 0 {
		return mapping.Content[at+1].Value
	}
	return ""
}

// applyTo edits a facade's nodes. It first takes the fields that move to their new places, with their
// comments, and then corrects whatever still differs.
func (c change) applyTo(root *yaml.Node) {
	type taken struct {
		move   conversion.Move
		parent *yaml.Node
		pair   []*yaml.Node
	}
	var all []taken
	for _, move := range c.moves {
		parent := mappingAt(root, move.From[:len(move.From)-1], false)
		at := keyIndex(parent, move.From[len(move.From)-1])
		if at >= 0 && move.To != nil && !slices.ContainsFunc(all, func(other taken) bool { return other.pair[0] == parent.Content[at] }) {
			all = append(all, taken{move, parent, slices.Clone(parent.Content[at : at+2])})
		}
	}
	for _, t := range all {
		t.pair[0].Value = "" // no path leads through a field that has yet to move
	}
	for _, t := range all {
		target := mappingAt(root, t.move.To[:len(t.move.To)-1], true)
		t.pair[0].Value = t.move.To[len(t.move.To)-1]
		if target != t.parent && target != nil {
			at := slices.Index(t.parent.Content, t.pair[0])
			t.parent.Content = slices.Delete(t.parent.Content, at, at+2)
			target.Content = append(target.Content, t.pair...)
		}
	}
	setValue(&yaml.Node{}, root, c.object)
}

// mappingAt returns nil if there is no mapping at a path. With create, it adds those that are missing.
func mappingAt(node *yaml.Node, path conversion.Path, create bool) *yaml.Node {
	for _, key := range path {
		if keyIndex(node, key) < 0 && create && node.Kind == yaml.MappingNode {
			node.Content = append(node.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, &yaml.Node{Kind: yaml.MappingNode})
		}
		at := keyIndex(node, key)
		if at < 0 {
			return nil
		}
		node = node.Content[at+1]
	}
	if node.Kind != yaml.MappingNode {
		return nil
	}
	return node
}

// setValue changes as little of a node as gives it a value. key is what the node stands under.
func setValue(key, node *yaml.Node, value any) {
	// The node is read as kubectl would read it.
	var present any
	if text, err := yaml.Marshal(node); err == nil && kyaml.UnmarshalStrict(text, &present) == nil && kube.Digest(present) == kube.Digest(value) {
		return
	}
	fields, isObject := value.(map[string]any)
	items, isList := value.([]any)
	switch {
	case isObject && node.Kind == yaml.MappingNode:
		setFields(key, node, fields)
	case isList && node.Kind == yaml.SequenceNode && len(items) == len(node.Content):
		for i, item := range items {
			setValue(node.Content[i], node.Content[i], item)
		}
	default:
		head, line, foot := node.HeadComment, node.LineComment, joinComments(commentsBelow(node), node.FootComment)
		*node = *nodeOf(value)
		node.HeadComment, node.FootComment = head, foot
		switch {
		case len(node.Content) == 0:
			node.LineComment = line
		case key == node:
			node.HeadComment = joinComments(head, line)
		default:
			key.LineComment = joinComments(key.LineComment, line)
		}
	}
}

// setFields moves the comments of a field that goes to above its parent.
func setFields(parent, mapping *yaml.Node, fields map[string]any) {
	missing := maps.Clone(fields)
	var content []*yaml.Node
	for pair := range slices.Chunk(mapping.Content, 2) {
		if value, stays := missing[pair[0].Value]; stays {
			setValue(pair[0], pair[1], value)
			content = append(content, pair...)
			delete(missing, pair[0].Value)
		} else {
			parent.HeadComment = joinComments(parent.HeadComment, commentsBelow(&yaml.Node{Content: pair}))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(missing)) {
		content = append(content, nodeOf(key), nodeOf(missing[key]))
	}
	mapping.Content = content
}

// nodeOf quotes what kubectl would take for another type.
func nodeOf(value any) *yaml.Node {
	var document yaml.Node
	text, _ := kyaml.Marshal(value) // decoded JSON always encodes
	_ = yaml.Unmarshal(text, &document)
	return document.Content[0]
}

func commentsBelow(node *yaml.Node) (comments string) {
	for _, child := range node.Content {
		comments = joinComments(comments, child.HeadComment, child.LineComment, commentsBelow(child), child.FootComment)
	}
	return comments
}

func joinComments(comments ...string) string {
	return strings.Join(slices.DeleteFunc(comments, func(comment string) bool { return comment == "" }), "\n")
}
