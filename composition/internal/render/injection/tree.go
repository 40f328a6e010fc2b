package injection

import (
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/internal/limits"
)

// tree lists the nodes of a YAML stream in the order of the text, duplicate keys included. It is
// nil for text that does not parse.
type tree []node

type node struct {
	form

	value string
}

// form is all of a node but its text.
type form struct {
	kind                    yaml.Kind
	children                int
	anchored, blank, merges bool
}

func parse(text string) (tree, error) {
	documents, err := manifest.Split([]byte(text))
	if err != nil {
		return nil, err
	}
	nodes := tree{}
	for _, document := range documents {
		for decoder := yaml.NewDecoder(strings.NewReader(document.Source)); ; {
			var root yaml.Node
			if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return nil, err
			}
			nodes = nodes.add(&root, false)
			if len(nodes) > maxNodes {
				return nil, limits.ErrValues
			}
		}
	}
	return nodes, nil
}

// maxNodes is above what a render may have: a key and a document for each value.
const maxNodes = 3 * limits.Values

func (t tree) add(n *yaml.Node, isKey bool) tree {
	t = append(t, node{value: n.Value, form: form{
		kind: n.Kind, children: len(n.Content), anchored: n.Anchor != "", merges: isKey && n.Tag == "!!merge",
		blank: n.Kind == yaml.ScalarNode && n.Style == 0 && n.Value == "",
	}})
	for i, child := range n.Content {
		t = t.add(child, n.Kind == yaml.MappingNode && i%2 == 0)
	}
	return t
}

// same says whether a probe's tree has the same nodes, with scalars that match.
func (t tree) same(probe tree, match func(original, probe string) bool) bool {
	return (t == nil) == (probe == nil) && slices.EqualFunc(t, probe, func(a, b node) bool {
		return a.form == b.form && (a.value == b.value || match(a.value, b.value))
	})
}

// alike says whether two scalars differ only by masking, and by digests or encodings of what was
// masked. Scalars must be compared, since a string can end its own, repeat the template's keys
// with other values, and hide the template's in a comment.
func alike(original, masked string) bool {
	return alikeBytewise(original, masked) || essence(original) == essence(masked)
}

func alikeUnmarked(original, marked string) bool { return alike(original, removeMarks.Replace(marked)) }

func anyScalars(_, _ string) bool { return true }

func alikeBytewise(original, masked string) bool {
	if len(original) != len(masked) {
		return false
	}
	for i := range len(original) {
		if original[i] != masked[i] && masked[i] != filler[0] && (!isBase64(original[i]) || !isBase64(masked[i])) {
			return false
		}
	}
	return true
}

func isBase64(char byte) bool {
	return 'a' <= char && char <= 'z' || 'A' <= char && char <= 'Z' || '0' <= char && char <= '9' || char == '+' || char == '/' || char == '='
}

// encoding matches a digest or a long run of base64, which may go on over several lines.
var encoding = regexp.MustCompile(`[A-Za-z0-9+/=]{64}(?:\n?[A-Za-z0-9+/=])*|[A-Za-z0-9+/=]{20,}`)

// essence drops from a scalar what masking may change, and leaves one byte for each encoding.
func essence(scalar string) string {
	return strings.Map(func(char rune) rune {
		if isSpace(char) || strings.ContainsRune(filler+"\\,?:-.\"'[]{}#&*!|<>%@`", char) {
			return -1
		}
		return char
	}, encoding.ReplaceAllLiteralString(scalar, "\x00"))
}
