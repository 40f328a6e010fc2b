package render

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/gotext"
)

// lookupCost is what one object that lookup returns counts towards a render's memory.
const lookupCost = 16 << 10

var errForeignLookup = errors.New("a value from the facade holds a template that calls lookup: take the template out of the value, or set trustInput on the stage")

// Lookup serves the function lookup in one render.
type Lookup struct {
	Reader expanders.Reader
	// Namespace is the only one that may be read.
	Namespace string
	// IsForeign says whether a text given to tpl may come from a facade, and so must not call
	// lookup. It is nil if the input is trusted.
	IsForeign func(text string) bool
}

func (l *Lookup) function(ctx context.Context, guard *gotext.Guard) func(apiVersion, kind, namespace, name string) (map[string]any, error) {
	return func(apiVersion, kind, namespace, name string) (map[string]any, error) {
		if guard.InForeignText() {
			return nil, errForeignLookup
		}
		version, err := schema.ParseGroupVersion(apiVersion)
		if err != nil || kind == "" {
			return nil, fmt.Errorf("%q and %q are not an apiVersion and a kind", apiVersion, kind)
		}
		if strings.ContainsAny(name, "/%") || name == "." || name == ".." {
			return map[string]any{}, nil // no object has such a name
		}
		query := expanders.Query{Group: version.Group, Version: version.Version, Kind: kind, Name: name}
		// Only the reader knows a kind's scope. Without a namespace, it refuses a namespaced one.
		if namespace == l.Namespace {
			query.Namespace = namespace
		}
		found, err := l.Reader.Read(ctx, query)
		if err == nil {
			err = guard.Charge((len(found) + 1) * lookupCost)
		}
		if err != nil {
			return nil, err
		}
		items := make([]any, len(found))
		for i, object := range found {
			items[i] = runtime.DeepCopyJSON(object) // a template may change it
		}
		switch {
		case name == "":
			return map[string]any{"apiVersion": apiVersion, "kind": kind + "List", "items": items}, nil
		case len(items) == 0:
			return map[string]any{}, nil
		}
		return items[0].(map[string]any), nil
	}
}

var action = regexp.MustCompile(`(?s)\{\{.*?\}\}`)

// Actions is a set of template actions. It holds those that the authors of a chart and of a
// Composition have written into values and files, for tpl to run.
type Actions map[string]bool

// Add adds the actions in the strings of a decoded value.
func (a Actions) Add(value any) {
	switch value := value.(type) {
	case string:
		for _, text := range actionsIn(value) {
			a[text] = true
		}
	case []any:
		for _, item := range value {
			a.Add(item)
		}
	case map[string]any:
		for key, item := range value {
			a.Add(key)
			a.Add(item)
		}
	}
}

// Lacks says whether a text has an action that is not in the set.
func (a Actions) Lacks(text string) bool {
	return slices.ContainsFunc(actionsIn(text), func(text string) bool { return !a[text] })
}

// actionsIn evens out white space, since toYaml folds long lines.
func actionsIn(text string) []string {
	found := action.FindAllString(text, -1)
	for i := range found {
		found[i] = strings.Join(strings.Fields(found[i]), " ")
	}
	return found
}
