package confine

import (
	"errors"
	"hash/maphash"
	"io"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/segue-project/segue/composition/internal/manifest"
)

// shape is a hash of the structure of a YAML stream: its documents, keys and list
// items. Order does not count, since masking changes how strings sort, but a
// duplicate key does.
type shape uint64

// form describes a text. The zero shapes are those of all that is not YAML.
type form struct {
	// outline leaves the scalars out. exact has their letters and digits, which
	// shows a string that rebuilds the outline with values of its own.
	outline, exact shape
	// letters hashes all the letters and digits of the text.
	letters uint64
}

// resembles says whether two texts have one structure, as far as they can be
// compared: a digest or an escape of a masked string changes the letters.
func (f form) resembles(other form) bool {
	return f.outline == other.outline && (f.exact == other.exact || f.letters != other.letters)
}

// seed is random, so that nobody can look for two structures of one shape.
var seed = maphash.MakeSeed()

func formOf(text []byte) form {
	documents, err := manifest.Split(text)
	if err != nil {
		return form{}
	}
	f := form{outline: 1, exact: 1, letters: maphash.String(seed, skeleton(string(text)))}
	for _, document := range documents {
		for decoder := yaml.NewDecoder(strings.NewReader(document.Source)); ; {
			var node yaml.Node
			if err := decoder.Decode(&node); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return form{}
			}
			f.outline += shapeOf(&node, false)
			f.exact += shapeOf(&node, true)
		}
	}
	return f
}

func shapeOf(node *yaml.Node, exact bool) shape {
	parts := struct {
		kind            yaml.Kind
		anchored, blank bool
		value           string
		content         shape
	}{kind: node.Kind, anchored: node.Anchor != "", blank: node.Kind == yaml.ScalarNode && node.Style == 0 && node.Value == ""}
	if exact {
		parts.value = skeleton(node.Value)
	}
	if node.Kind != yaml.MappingNode {
		for _, item := range node.Content {
			parts.content += shapeOf(item, exact)
		}
		return shape(maphash.Comparable(seed, parts))
	}
	for i := 0; i+1 < len(node.Content); i += 2 {
		key := node.Content[i]
		parts.content += shape(maphash.Comparable(seed, struct {
			merges     bool
			key, value shape
		}{key.Tag == "!!merge", shapeOf(key, true), shapeOf(node.Content[i+1], exact)}))
	}
	return shape(maphash.Comparable(seed, parts))
}

// skeleton keeps the letters and digits of a text, which masking leaves alone.
func skeleton(text string) string {
	return strings.Map(func(char rune) rune {
		if unicode.IsLetter(char) || unicode.IsDigit(char) {
			return char
		}
		return -1
	}, text)
}
