package fetch

import (
	"bytes"
	"encoding/json"
	"errors"

	"go.yaml.in/yaml/v3"
)

// parsedAtOnce bounds the YAML that is parsed in one piece. That takes some fifty times its size in memory.
const parsedAtOnce = 1 << 20

var (
	errCorruptIndex = errors.New("its index.yaml is corrupt, or is no index of charts: check the repo")
	errNoSuchChart  = errors.New("its index.yaml has no chart of that name: check the repo and the chart")
)

// indexEntry is one version of a chart in a repository's index.
type indexEntry struct {
	Version string   `json:"version" yaml:"version"`
	Digest  string   `json:"digest"  yaml:"digest"`
	URLs    []string `json:"urls"    yaml:"urls"`
}

// entriesOf returns the versions that an index lists of one chart.
func entriesOf(text []byte, chart string) ([]indexEntry, error) {
	var index struct {
		Entries map[string][]indexEntry `json:"entries" yaml:"entries"`
	}
	var err error
	switch {
	case len(text) <= parsedAtOnce:
		err = yaml.Unmarshal(text, &index)
	case json.Valid(text):
		err = json.Unmarshal(text, &index)
	default:
		return scanEntries(text, chart)
	}
	switch {
	case err != nil || index.Entries == nil:
		return nil, errCorruptIndex
	case len(index.Entries[chart]) == 0:
		return nil, errNoSuchChart
	}
	return index.Entries[chart], nil
}

// scanEntries finds the chart's versions by their indentation, and parses each by itself. A large
// index comes from a tool, which writes YAML in block style.
func scanEntries(text []byte, chart string) (entries []indexEntry, _ error) {
	charts := blockOf(text, "entries")
	if charts == nil {
		return nil, errCorruptIndex
	}
	for _, item := range split(blockOf(charts, chart), true) {
		var one []indexEntry
		if len(item) > parsedAtOnce || yaml.Unmarshal(item, &one) != nil {
			return nil, errCorruptIndex
		}
		entries = append(entries, one...)
	}
	if len(entries) == 0 {
		return nil, errNoSuchChart
	}
	return entries, nil
}

// blockOf returns the lines below a key of a map, or nil.
func blockOf(text []byte, key string) []byte {
	for _, part := range split(text, false) {
		head, block, _ := bytes.Cut(part, []byte("\n"))
		var keys map[string]any
		if len(head) < 2*len(key)+1024 && bytes.Contains(head, []byte(key)) && yaml.Unmarshal(head, &keys) == nil {
			if _, found := keys[key]; found {
				return block
			}
		}
	}
	return nil
}

// split cuts a block into its items or, if it is a map, its keys. Each has the lines below it.
func split(block []byte, isList bool) (parts [][]byte) {
	indent, start, offset := -1, -1, 0
	for line := range bytes.Lines(block) {
		content := bytes.TrimLeft(line, " ")
		depth := len(line) - len(content)
		if len(bytes.TrimSpace(content)) > 0 && content[0] != '#' {
			if indent < 0 {
				indent = depth
			}
			// The items of a list may be as far left as its key.
			if depth == indent && (content[0] == '-') == isList {
				if start >= 0 {
					parts = append(parts, block[start:offset])
				}
				start = offset
			}
		}
		offset += len(line)
	}
	if start >= 0 {
		parts = append(parts, block[start:])
	}
	return parts
}
