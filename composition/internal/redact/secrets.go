// Package redact keeps the values of Secrets out of what Segue writes: Plans, statuses,
// events, logs and diffs. It makes no request.
package redact

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
)

// Redacted replaces a Secret's value.
const Redacted = "[redacted]"

// shortestSearched is the length from which a value is hidden wherever it
// appears. Shorter ones, such as true or 5432, appear everywhere by chance.
const shortestSearched = 6

// Secrets holds the values of the Secrets that a reconcile has seen, in order to keep them
// out of what it writes. The zero value is empty.
type Secrets struct {
	// values holds each value as it is, and in base64.
	values map[string]bool
	// replacer is built from values when it is first needed.
	replacer *strings.Replacer
	// searched is what forms returns, once AreIn or Hide has needed it.
	searched []string

	// stored holds the values of the Secrets that were read from the cluster.
	stored []string
	// outgoing and quoted are hidden in messages only. The first holds values that a Secret or a
	// child has had, and the second what messages have quoted from children.
	outgoing []string
	quoted   map[string]bool
	// inMessages holds the forms of values and outgoing, once Hide has needed them.
	inMessages []string
}

// IsSecret says whether a decoded object is a Secret.
func IsSecret(object map[string]any) bool {
	return object["kind"] == "Secret" && !strings.Contains(fmt.Sprint(object["apiVersion"]), "/")
}

// Learn records the values of an object, if it is a Secret.
func (s *Secrets) Learn(object map[string]any) {
	if !IsSecret(object) {
		return
	}
	metadata, _ := object["metadata"].(map[string]any)
	for _, field := range []string{"data", "stringData"} {
		entries, _ := object[field].(map[string]any)
		for _, entry := range entries {
			if entry == nil {
				continue
			}
			value := fmt.Sprint(entry)
			if raw, err := base64.StdEncoding.DecodeString(value); err == nil && field == "data" {
				value = string(raw)
			}
			s.Add(value)
			if metadata["uid"] != nil {
				s.stored = append(s.stored, value)
			}
		}
	}
}

// Add records one value.
func (s *Secrets) Add(value string) {
	if value == "" || s.values[value] {
		return
	}
	if s.values == nil {
		s.values = map[string]bool{}
	}
	s.values[value] = true
	s.values[base64.StdEncoding.EncodeToString([]byte(value))] = true
	s.replacer = nil
	s.searched = nil
	s.inMessages = nil
}

// Empty says whether no value is known.
func (s *Secrets) Empty() bool { return len(s.values) == 0 }

// Len counts the known forms of values. It only grows.
func (s *Secrets) Len() int { return len(s.values) }

// Identity is the same for two Secrets that hide the same in a text. It is never empty, and must
// not be stored.
func (s *Secrets) Identity() string { return kube.Digest(slices.Sorted(maps.Keys(s.values))) }

// LearnGenerated records the live values of the fields in which the rendered object has a
// newly generated value, such as a random password. The two differ for an object that is
// applied once, which keeps the first value.
func (s *Secrets) LearnGenerated(rendered, live any, generated []string) {
	switch rendered := rendered.(type) {
	case map[string]any:
		fields, _ := live.(map[string]any)
		for key, value := range rendered {
			s.LearnGenerated(value, fields[key], generated)
		}
	case []any:
		items, _ := live.([]any)
		for i := range min(len(rendered), len(items)) {
			s.LearnGenerated(rendered[i], items[i], generated)
		}
	case string:
		first, _ := live.(string)
		fresh, errFresh := base64.StdEncoding.DecodeString(rendered)
		decoded, errFirst := base64.StdEncoding.DecodeString(first)
		s.learnInPlace(rendered, first, generated)
		if errFresh == nil && errFirst == nil {
			s.learnInPlace(string(fresh), string(decoded), generated)
		}
	}
}

func (s *Secrets) learnInPlace(rendered, live string, generated []string) {
	for _, value := range generated {
		at := strings.Index(rendered, value)
		if at >= 0 && len(live) == len(rendered) {
			s.Add(live[at : at+len(value)])
		} else if at >= 0 {
			s.Add(live)
		}
	}
}

// Text hides the known values in a text, also where an error has quoted them.
func (s *Secrets) Text(text string) string {
	if len(s.values) == 0 {
		return text
	}
	if s.replacer == nil {
		s.replacer = s.newReplacer()
	}
	return s.replacer.Replace(text)
}

// forms lists the ways in which a text may write the values that are searched for.
func (s *Secrets) forms() []string { return formsOf(slices.Collect(maps.Keys(s.values))) }

func formsOf(values []string) []string {
	forms := map[string]bool{}
	for _, value := range values {
		if len(strings.TrimSpace(value)) < shortestSearched {
			continue
		}
		value = strings.TrimSpace(value)
		inGo := strconv.Quote(value)
		inJSON, _ := json.Marshal(value) // a string always encodes
		for _, form := range []string{value, inGo[1 : len(inGo)-1], string(inJSON[1 : len(inJSON)-1])} {
			forms[form] = true
			// An error is put on one line.
			form = oneLine(form)
			if len(form) >= shortestSearched {
				forms[form] = true
			}
		}
	}
	// Longest first, so that a value which begins with another is hidden whole.
	longestFirst := func(a, b string) int { return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a, b)) }
	return slices.SortedFunc(maps.Keys(forms), longestFirst)
}

func (s *Secrets) newReplacer() *strings.Replacer {
	var pairs []string
	for _, form := range s.forms() {
		pairs = append(pairs, form, Redacted)
	}
	return strings.NewReplacer(pairs...)
}

// Value returns a decoded JSON value with the known values hidden. It does not
// change its argument.
func (s *Secrets) Value(value any) any {
	hidden, _ := s.hide(value, false)
	return hidden
}

// Fetched is Value for something that was read from Secrets: a string that is one
// of their values is hidden however short it is.
func (s *Secrets) Fetched(value any) any {
	hidden, _ := s.hide(value, true)
	return hidden
}

func (s *Secrets) hide(value any, exact bool) (hidden any, changed bool) {
	switch value := value.(type) {
	case string:
		if exact && s.values[value] {
			return Redacted, true
		}
		text := s.Text(value)
		return text, text != value
	case int64:
		text := strconv.FormatInt(value, 10)
		if len(text) >= shortestSearched && s.values[text] {
			return Redacted, true
		}
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			var itemChanged bool
			items[i], itemChanged = s.hide(item, exact)
			changed = changed || itemChanged
		}
		return items, changed
	case map[string]any:
		fields, secret := make(map[string]any, len(value)), IsSecret(value)
		for key, item := range value {
			hiddenItem, itemChanged := s.hide(item, exact)
			if secret && (key == "data" || key == "stringData") && item != nil {
				hiddenItem, itemChanged = hideAll(item), true
			}
			hiddenKey := s.Text(key)
			other, taken := fields[hiddenKey]
			if taken && fmt.Sprint(other) < fmt.Sprint(hiddenItem) {
				hiddenItem = other // two keys were redacted to the same text: pick one deterministically
			}
			fields[hiddenKey] = hiddenItem
			changed = changed || itemChanged || hiddenKey != key
		}
		return fields, changed
	}
	return value, false
}

func hideAll(data any) any {
	entries, ok := data.(map[string]any)
	if !ok {
		return Redacted
	}
	hidden := make(map[string]any, len(entries))
	for key := range entries {
		hidden[key] = Redacted
	}
	return hidden
}

// Render returns the text of the documents with the known values hidden. YAML has many
// ways to write one string, so a document that holds a value is encoded again from its
// objects.
func (s *Secrets) Render(documents []manifest.Document) string {
	var out strings.Builder
	for _, document := range documents {
		hidden, changed := make([]any, len(document.Objects)), false
		for i, object := range document.Objects {
			if len(s.values) == 0 && !IsSecret(object) {
				hidden[i] = object
				continue
			}
			var objectChanged bool
			hidden[i], objectChanged = s.hide(object, false)
			changed = changed || objectChanged
		}
		if !changed {
			out.WriteString(s.Text(document.Text))
			continue
		}
		for _, object := range hidden {
			text, err := yaml.Marshal(object)
			if err != nil {
				text = []byte("# " + Redacted + "\n")
			}
			out.WriteString("---\n")
			out.Write(text)
		}
	}
	return out.String()
}

// AreIn says whether a decoded JSON value is a Secret, or holds one of the known values.
func (s *Secrets) AreIn(value any) bool {
	switch value := value.(type) {
	case string:
		return slices.ContainsFunc(s.cachedForms(), func(form string) bool { return strings.Contains(value, form) })
	case int64:
		return len(s.values) > 0 && s.AreIn(strconv.FormatInt(value, 10))
	case []any:
		return slices.ContainsFunc(value, s.AreIn)
	case map[string]any:
		for key, item := range value {
			if s.AreIn(key) || s.AreIn(item) {
				return true
			}
		}
		return IsSecret(value)
	}
	return false
}

func (s *Secrets) cachedForms() []string {
	if s.searched == nil && len(s.values) > 0 {
		s.searched = append([]string{}, s.forms()...)
	}
	return s.searched
}
