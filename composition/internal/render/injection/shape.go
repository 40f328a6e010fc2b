package injection

import (
	"errors"
	"hash/maphash"
	"io"
	"iter"
	"regexp"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/segue-project/segue/composition/internal/manifest"
)

// shape is a hash of the structure of a YAML stream: its documents, keys and list
// items. Order does not count, since masking changes how strings sort, but a
// duplicate key does.
type shape uint64

// notYAML is the shape of any text that does not parse.
const notYAML shape = 0

// seed is random, so that an attacker cannot search for hash collisions.
var seed = maphash.MakeSeed()

// spelling returns the part of a scalar that is hashed into a shape.
type spelling func(scalar string, isKey bool) string

// exactly is the spelling that keeps all letters and digits. It exposes a string that
// reproduces the author's structure with values of its own.
func exactly(scalar string, _ bool) string { return skeleton(scalar) }

// shared returns the spelling that keeps only the words that two renders both have. That
// ignores a digest or an encoding of a masked string, which is in only one render. It
// still exposes a value that an injection has displaced, which is in both.
func (words splitter) shared(one, other map[string]bool) spelling {
	return func(scalar string, isKey bool) string {
		var kept strings.Builder
		for word := range words(scalar) {
			if one[word] && other[word] || isKey && !digest.MatchString(word) {
				kept.WriteString(word)
			}
		}
		return kept.String()
	}
}

var (
	digest = regexp.MustCompile(`^[0-9a-f]{5,}$`)
	// escape is how JSON, a URL or HTML writes a risky character with letters or digits.
	escape = regexp.MustCompile(`\\(u[0-9a-fA-F]{4}|[nrt])|%[0-9A-F]{2}|&#?[0-9a-z]{2,4};`)
)

// splitter gives the words of a text.
type splitter func(text string) iter.Seq[string]

// splitters are two ways to split text into words. The first drops escapes, for those that
// the template wrote, which vanish when the input is masked. The second keeps their
// letters, for escapes in the input itself, such as \n in a script.
var splitters = [...]splitter{func(text string) iter.Seq[string] { return plainWords(escape.ReplaceAllString(text, " ")) }, plainWords}

func plainWords(text string) iter.Seq[string] {
	return strings.FieldsFuncSeq(text, func(char rune) bool { return !unicode.IsLetter(char) && !unicode.IsDigit(char) })
}

func (words splitter) vocabulary(texts ...string) map[string]bool {
	all := map[string]bool{}
	for _, text := range texts {
		for word := range words(text) {
			all[word] = true
		}
	}
	return all
}

func shapeOf(text []byte, spell spelling) shape {
	documents, err := manifest.Split(text)
	if err != nil {
		return notYAML
	}
	sum := shape(1)
	for _, document := range documents {
		for decoder := yaml.NewDecoder(strings.NewReader(document.Source)); ; {
			var node yaml.Node
			if err := decoder.Decode(&node); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return notYAML
			}
			sum += spell.shape(&node, false)
		}
	}
	return sum
}

func (spell spelling) shape(node *yaml.Node, isKey bool) shape {
	parts := struct {
		kind            yaml.Kind
		anchored, blank bool
		value           string
		content         shape
	}{
		kind: node.Kind, anchored: node.Anchor != "", value: spell(node.Value, isKey),
		blank: node.Kind == yaml.ScalarNode && node.Style == 0 && node.Value == "",
	}
	if node.Kind != yaml.MappingNode {
		for _, item := range node.Content {
			parts.content += spell.shape(item, isKey)
		}
		return shape(maphash.Comparable(seed, parts))
	}
	for i := 0; i+1 < len(node.Content); i += 2 {
		key := node.Content[i]
		parts.content += shape(maphash.Comparable(seed, struct {
			merges     bool
			key, value shape
		}{key.Tag == "!!merge", spell.shape(key, true), spell.shape(node.Content[i+1], isKey)}))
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
