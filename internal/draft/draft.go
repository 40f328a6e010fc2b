// Package draft collects the texts that a render writes and then parses itself, such as
// what a template gives to fromYaml. The output shows only the structure that came of
// them, so the check that input stays text has to see the drafts too.
package draft

import "context"

// Texts is the set of one render's drafts. It is not safe for concurrent use.
type Texts map[string]struct{}

type key struct{}

// Collect returns a context for one render, and the set that the render will fill.
func Collect(ctx context.Context) (context.Context, Texts) {
	texts := Texts{}
	return context.WithValue(ctx, key{}, texts), texts
}

// Note adds a text that is about to be read as YAML or JSON, if anyone collects them.
func Note(ctx context.Context, text string) {
	if texts, ok := ctx.Value(key{}).(Texts); ok {
		texts[text] = struct{}{}
	}
}
