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
// items, without the scalars. Order does not count, since masking changes how
// strings sort, but a duplicate key does.
type shape uint64

// invalid is the shape of all that is not YAML.
const invalid shape = 1

// seed is random, so that nobody can look for two structures of one shape.
var seed = maphash.MakeSeed()

func shapeOf(text []byte) shape {
	documents, err := manifest.Split(text)
	if err != nil {
		return invalid
	}
	var sum shape
	for _, document := range documents {
		for decoder := yaml.NewDecoder(strings.NewReader(document.Source)); ; {
			var node yaml.Node
			if err := decoder.Decode(&node); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return invalid
			}
			sum += nodeShape(&node)
		}
	}
	return sum
}

func nodeShape(node *yaml.Node) shape {
	parts := struct {
		kind            yaml.Kind
		anchored, blank bool
		content         shape
	}{kind: node.Kind, anchored: node.Anchor != "", blank: node.Kind == yaml.ScalarNode && node.Style == 0 && node.Value == ""}
	if node.Kind != yaml.MappingNode {
		for _, item := range node.Content {
			parts.content += nodeShape(item)
		}
		return shape(maphash.Comparable(seed, parts))
	}
	for i := 0; i+1 < len(node.Content); i += 2 {
		key := node.Content[i]
		parts.content += shape(maphash.Comparable(seed, struct {
			name       string
			merges     bool
			key, value shape
		}{skeleton(key.Value), key.Tag == "!!merge", nodeShape(key), nodeShape(node.Content[i+1])}))
	}
	return shape(maphash.Comparable(seed, parts))
}

// skeleton keeps the letters and digits of a key, which masking leaves alone.
func skeleton(text string) string {
	return strings.Map(func(char rune) rune {
		if unicode.IsLetter(char) || unicode.IsDigit(char) {
			return char
		}
		return -1
	}, text)
}
