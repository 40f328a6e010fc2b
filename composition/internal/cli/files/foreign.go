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

// foreign says whether a value belongs to another tool: it looks like neither a Kubernetes
// object nor a list of them.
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

// mayHoldObjects guesses whether a file that cannot be parsed was meant to hold Kubernetes
// objects.
func mayHoldObjects(content []byte) bool {
	seen := map[string]bool{}
	// Removing the zero bytes turns ASCII text in UTF-16 or UTF-32 into plain ASCII.
	for _, match := range identityKey.FindAllSubmatch(bytes.ReplaceAll(content, []byte{0}, nil), -1) {
		seen[string(match[1])] = true
	}
	return len(seen) >= 2
}
