package builtin

import (
	"html"
	"net/url"
	"strings"

	"github.com/segue-project/segue/expanders/jinja2/internal/value"
)

func escape(rt *value.Runtime, v any, _ bound) any      { return rt.Escape(v) }
func forceEscape(rt *value.Runtime, v any, _ bound) any { return rt.Escape(rt.Str(v)) }
func safe(rt *value.Runtime, v any, _ bound) any        { return value.Markup(rt.Str(v)) }

// Rendered returns text that a template made: Markup, if it was escaping.
func Rendered(s string, autoescape bool) any {
	if autoescape {
		return value.Markup(s)
	}
	return s
}

func stripTags(rt *value.Runtime, v any, _ bound) any {
	s := removeSpans(rt, removeSpans(rt, scanned(rt, v), "<!--", "-->"), "<", ">")
	words := joinMethod(rt, " ", bound{split(rt, s, bound{nil, int64(-1)})})
	return rt.Keep(html.UnescapeString(rt.Str(words)))
}

func removeSpans(rt *value.Runtime, s, opening, closing string) string {
	b := rt.NewBuilder()
	for {
		start := strings.Index(s, opening)
		if start < 0 {
			break
		}
		_, rest, closed := strings.Cut(s[start:], closing)
		if !closed {
			break
		}
		b.Add(s[:start])
		s = rest
	}
	b.Add(s)
	return b.String()
}

var queryToPath = strings.NewReplacer("+", "%20", "%2F", "/")

func urlEncode(rt *value.Runtime, v any, _ bound) any {
	encode := func(v any) string {
		s := rt.Str(v)
		rt.Allocate(int64(len(s)), len("%00"))
		return url.QueryEscape(s)
	}
	if isString(v) || !value.IsIterable(v) {
		return rt.Keep(queryToPath.Replace(encode(v)))
	}
	if d, ok := v.(*value.Dict); ok {
		v = value.View{Dict: d, Kind: value.Items}
	}
	b, separator := rt.NewBuilder(), ""
	for item := range rt.All(v) {
		pair := rt.Unpack(item, 2)
		b.Add(separator, encode(pair[0]), "=", encode(pair[1]))
		separator = "&"
	}
	return b.String()
}

func xmlAttributes(rt *value.Runtime, v any, args bound) any {
	b, separator := rt.NewBuilder(), ""
	if value.Truth(args[0]) {
		separator = " "
	}
	for _, e := range needDict(v, "xmlattr").Entries() {
		rt.Step(1)
		if e.Value == nil || value.IsUndefined(e.Value) {
			continue
		}
		name := value.NeedString(e.Key, "the name of an attribute")
		if strings.ContainsAny(name, " \t\n\v\f\r/>=") {
			panic(value.Failf("%s cannot be the name of an XML attribute", value.Quoted(name)))
		}
		b.Add(separator, string(rt.Escape(e.Key)), `="`, string(rt.Escape(e.Value)), `"`)
		separator = " "
	}
	return Rendered(b.String(), rt.Autoescape)
}
