package objects

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Rule adds annotations to some objects.
type Rule struct {
	// kind is empty for all kinds.
	kind        string
	name        *regexp.Regexp
	annotations map[string]string
}

// NewRule returns a rule for the objects of a kind and name. An empty one matches
// all, and * in the name stands for any text.
func NewRule(kind, name string, annotations map[string]string) Rule {
	rule := Rule{kind: kind, annotations: annotations}
	if name != "" {
		rule.name = regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(name), `\*`, ".*") + "$")
	}
	return rule
}

func (r Rule) matches(object Object) bool {
	return (r.kind == "" || r.kind == object.Kind()) && (r.name == nil || r.name.MatchString(object.Name()))
}

// Annotate applies rules in order.
func (d *Document) Annotate(rules []Rule) {
	for _, object := range d.Objects() {
		for _, rule := range rules {
			if rule.matches(object) && object.annotate(rule.annotations) {
				d.edited = true
			}
		}
	}
}

// annotate leaves malformed metadata as it is, for Segue to report when it parses the output.
func (o Object) annotate(added map[string]string) bool {
	metadata := o.metadata()
	existing, ok := metadata["annotations"].(map[any]any)
	if metadata == nil || !ok && metadata["annotations"] != nil {
		return false
	}
	annotations := map[any]any{}
	maps.Copy(annotations, existing)
	for key, value := range added {
		annotations[key] = value
	}
	metadata["annotations"] = annotations
	return true
}

// DefaultNamespace gives a namespace to objects that name none. Segue later takes
// it away again from those that are cluster-scoped.
func (d *Document) DefaultNamespace(namespace string) {
	for _, object := range d.Objects() {
		if metadata := object.metadata(); metadata != nil && (metadata["namespace"] == nil || metadata["namespace"] == "") {
			metadata["namespace"] = namespace
			d.edited = true
		}
	}
}

// Wanted says whether the document is an ordinary object, or a hook for one of the events.
func (d *Document) Wanted(events []string) bool {
	annotations, _ := d.content.metadata()["annotations"].(map[any]any)
	hook, isHook := annotations["helm.sh/hook"]
	own, _ := hook.(string)
	for event := range strings.SplitSeq(own, ",") {
		if slices.Contains(events, strings.ToLower(strings.TrimSpace(event))) {
			return true
		}
	}
	return !isHook
}
