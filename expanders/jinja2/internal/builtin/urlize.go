package builtin

import (
	"regexp"
	"slices"
	"strings"

	"github.com/segue-project/segue/expanders/jinja2/internal/value"
)

const (
	wordClass  = `\pL\pN_`
	hostLabel  = `[` + wordClass + `%-]`
	namedHost  = `(https?://|www\.)(` + hostLabel + `+\.)*([a-z]{2,63}|xn--[` + wordClass + `%]{2,59})`
	bareHost   = `(` + hostLabel + `{2,63}\.)+(com|edu|gov|info|int|mil|net|org)`
	numberHost = `https?://(\d{1,3}(\.\d{1,3}){3}|\[([\da-f]{0,4}:){2}([\da-f]{0,4}:?){1,6}\])`
)

var (
	webAddress   = regexp.MustCompile(`(?i)^(` + namedHost + `|` + bareHost + `|` + numberHost + `)(:\d{1,5})?([/?#].*)?$`)
	emailAddress = regexp.MustCompile(`^.+@[` + wordClass + `][` + wordClass + `.-]*\.[` + wordClass + `]+$`)
	schemePrefix = regexp.MustCompile(`^[` + wordClass + `.+-]{2,}:/{0,2}$`)

	// The text is escaped before links are sought, so angle brackets are entities.
	bracketPairs = [][2]string{{"(", ")"}, {"<", ">"}, {"&lt;", "&gt;"}}
)

// linker turns the addresses in a text into links.
type linker struct {
	rt         *value.Runtime
	limit      any
	attributes string
	schemes    []string
}

func urlize(rt *value.Runtime, v any, args bound) any {
	l := linker{rt: rt, limit: args[0], attributes: linkAttributes(rt, args[1], args[2], args[3])}
	if args[4] != nil {
		for _, item := range rt.Collect(args[4]) {
			scheme := value.NeedString(item, "a scheme")
			rt.Step(len(scheme))
			if !schemePrefix.MatchString(scheme) {
				panic(value.Failf(`%s is not a scheme: write one as "ftp://" or "tel:"`, value.Quoted(scheme)))
			}
			l.schemes = append(l.schemes, scheme)
		}
	}
	return Rendered(mapRuns(rt, string(rt.Escape(v)), value.IsSpace, func(word string, space bool) string {
		if space {
			return word
		}
		rt.Step(4*len(word) + len(l.schemes))
		start, end := addressSpan(word)
		return word[:start] + l.link(word[start:end]) + word[end:]
	}), rt.Autoescape)
}

func linkAttributes(rt *value.Runtime, nofollow, target, rel any) string {
	relations := []string{"noopener"}
	if value.Truth(rel) {
		text := value.NeedString(rel, "rel")
		rt.AllocateItems(len(text))
		relations = append(relations, strings.FieldsFunc(text, value.IsSpace)...)
	}
	if value.Truth(nofollow) {
		relations = append(relations, "nofollow")
	}
	slices.Sort(relations)
	attributes := ` rel="` + string(rt.Escape(strings.Join(slices.Compact(relations), " "))) + `"`
	if value.Truth(target) {
		attributes += ` target="` + string(rt.Escape(target)) + `"`
	}
	return attributes
}

// addressSpan leaves out the punctuation around a word, except for closing
// brackets whose opening ones are inside it.
func addressSpan(word string) (start, end int) {
	middle := trimAll(word, strings.TrimPrefix, "(", "<", "&lt;")
	start = len(word) - len(middle)
	end = start + len(trimAll(middle, strings.TrimSuffix, ")", ">", ".", ",", "&gt;"))
	for _, pair := range bracketPairs {
		opened := strings.Count(word[start:end], pair[0])
		if opened <= strings.Count(word[start:end], pair[1]) {
			continue
		}
		for range min(opened, strings.Count(word[end:], pair[1])) {
			end += strings.Index(word[end:], pair[1]) + len(pair[1])
		}
	}
	return start, end
}

func trimAll(s string, trim func(s, affix string) string, affixes ...string) string {
	for before := -1; before != len(s); {
		before = len(s)
		for _, affix := range affixes {
			s = trim(s, affix)
		}
	}
	return s
}

func (l linker) link(s string) string {
	anchor := func(href, attributes, text string) string {
		return `<a href="` + href + `"` + attributes + `>` + text + `</a>`
	}
	address, mailto := strings.CutPrefix(s, "mailto:")
	bareEmail := !strings.HasPrefix(s, "www.") && !strings.HasPrefix(s, "@") && !strings.Contains(s, ":")
	switch {
	case webAddress.MatchString(s):
		href := s
		if !strings.HasPrefix(s, "https://") && !strings.HasPrefix(s, "http://") {
			href = "https://" + s
		}
		if l.limit != nil && l.rt.Len(s) > value.NeedInt(l.limit, "trim_url_limit") {
			s = l.rt.Str(l.rt.Slice(s, nil, l.limit, nil)) + "..."
		}
		return anchor(href, l.attributes, s)
	case (mailto || bareEmail) && emailAddress.MatchString(address):
		return anchor("mailto:"+address, "", address)
	case slices.ContainsFunc(l.schemes, func(scheme string) bool { return s != scheme && strings.HasPrefix(s, scheme) }):
		return anchor(s, l.attributes, s)
	default:
		return s
	}
}
