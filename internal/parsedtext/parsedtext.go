// Package parsedtext collects the texts that a render writes and then parses itself, such as
// what a template passes to fromYaml. The output shows only the structure that was parsed
// from them, so the injection check has to see these texts too.
package parsedtext

import "context"

// Texts is the set of texts that one render has parsed. It is not safe for concurrent use.
type Texts map[string]struct{}

type key struct{}

// Collect returns a context for one render, and the set that the render will fill.
func Collect(ctx context.Context) (context.Context, Texts) {
	texts := Texts{}
	return context.WithValue(ctx, key{}, texts), texts
}

// Record adds a text that is about to be parsed as YAML or JSON. It does nothing unless ctx
// comes from Collect.
func Record(ctx context.Context, text string) {
	if texts, ok := ctx.Value(key{}).(Texts); ok {
		texts[text] = struct{}{}
	}
}
