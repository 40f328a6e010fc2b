package files

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

// A directory often holds other tools' files as well: Chart.yaml, values.yaml,
// package.json. What has two of an object's three keys is taken for an object, so
// that a typo in the third is reported and does not make it vanish.
var (
	identityKeys = []string{"apiVersion", "kind", "metadata"}
	identityKey  = regexp.MustCompile(`\b(` + strings.Join(identityKeys, "|") + `)["']?\s*:`)
)

// foreign says whether a value was never meant as an object, or a list of them.
func foreign(data any) bool {
	if items, ok := data.([]any); ok {
		return !slices.ContainsFunc(items, func(item any) bool { return !foreign(item) })
	}
	fields, _ := data.(map[string]any)
	count := 0
	for _, key := range identityKeys {
		if _, ok := fields[key]; ok {
			count++
		}
	}
	return count < 2 && fields["kind"] != "List"
}

// mayHoldObjects judges a file that cannot be parsed.
func mayHoldObjects(content []byte) bool {
	seen := map[string]bool{}
	// Without its zeros, ASCII in any wide encoding reads as itself.
	for _, match := range identityKey.FindAllSubmatch(bytes.ReplaceAll(content, []byte{0}, nil), -1) {
		seen[string(match[1])] = true
	}
	return len(seen) >= 2
}
