package getter

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/fieldpath"
)

// target is a compiled resourceRef.
type target struct {
	ref v1alpha1.GetterResourceRef
	// namespace is nil for the facade's own, and name is nil with a selector.
	namespace, name *text
	requirements    []requirement
}

// requirement is one term of a selector. Only its values can come from the input.
type requirement struct {
	key      string
	operator selection.Operator
	values   []*text
}

var operators = map[metav1.LabelSelectorOperator]selection.Operator{
	metav1.LabelSelectorOpIn: selection.In, metav1.LabelSelectorOpNotIn: selection.NotIn,
	metav1.LabelSelectorOpExists: selection.Exists, metav1.LabelSelectorOpDoesNotExist: selection.DoesNotExist,
}

func (c *compiler) target(ref v1alpha1.GetterResourceRef, at fieldpath.Path) (_ *target, err error) {
	switch {
	case ref.Kind == "":
		return nil, c.document.Errorf(at.Key("kind"), "required: it is the kind of the object to read")
	case ref.Selector != nil && ref.Name+ref.NameSuffix != "":
		return nil, c.document.Errorf(at.Key("selector"), "cannot be combined with name or nameSuffix; remove one of them")
	case ref.Selector == nil && ref.MinMatches != 0:
		return nil, c.document.Errorf(at.Key("minMatches"), "needs a selector; an object that is named is awaited anyway")
	case ref.MinMatches < 0:
		return nil, c.document.Errorf(at.Key("minMatches"), "must not be negative")
	}
	t := &target{ref: ref}
	if ref.Namespace != "" {
		t.namespace, err = c.text(ref.Namespace, at.Key("namespace"), validation.IsDNS1123Label)
		if err != nil {
			return nil, err
		}
	}
	switch {
	case ref.Selector != nil:
		t.requirements, err = c.selector(ref.Selector, at.Key("selector"))
	case ref.Name != "":
		t.name, err = c.text(ref.Name, at.Key("name"), validateName)
	default:
		t.name, err = c.text("${facade.metadata.name}"+ref.NameSuffix, at.Key("nameSuffix"), validateName)
	}
	return t, err
}

// validateName rejects the names that no kind allows. The empty name matters most, because a
// Query without a name matches every object.
func validateName(name string) []string {
	const longest = 1024
	if name == "" || name == "." || name == ".." || strings.ContainsAny(name, "/%") || len(name) > longest {
		return []string{fmt.Sprintf(`a name has 1 to %d bytes, has no "/" or "%%", and is not "." or ".."`, longest)}
	}
	return nil
}

func (c *compiler) selector(selector *metav1.LabelSelector, at fieldpath.Path) ([]requirement, error) {
	var all []requirement
	for _, key := range slices.Sorted(maps.Keys(selector.MatchLabels)) {
		at := at.Key("matchLabels").Key(key)
		if err := c.checkKey(key, at); err != nil {
			return nil, err
		}
		value, err := c.text(selector.MatchLabels[key], at, validation.IsValidLabelValue)
		if err != nil {
			return nil, err
		}
		all = append(all, requirement{key: key, operator: selection.Equals, values: []*text{value}})
	}
	for i, term := range selector.MatchExpressions {
		compiled, err := c.requirement(term, at.Key("matchExpressions").Index(i))
		if err != nil {
			return nil, err
		}
		all = append(all, compiled)
	}
	return all, nil
}

func (c *compiler) requirement(term metav1.LabelSelectorRequirement, at fieldpath.Path) (requirement, error) {
	r := requirement{key: term.Key, operator: operators[term.Operator]}
	switch takesValues := r.operator == selection.In || r.operator == selection.NotIn; {
	case r.operator == "":
		return r, c.document.Errorf(at.Key("operator"), "must be In, NotIn, Exists or DoesNotExist")
	case takesValues != (len(term.Values) > 0):
		return r, c.document.Errorf(at.Key("values"), "In and NotIn need values, and the other operators take none")
	}
	for i, source := range term.Values {
		value, err := c.text(source, at.Key("values").Index(i), validation.IsValidLabelValue)
		if err != nil {
			return r, err
		}
		r.values = append(r.values, value)
	}
	return r, c.checkKey(term.Key, at.Key("key"))
}

func (c *compiler) checkKey(key string, at fieldpath.Path) error {
	if strings.Contains(key, "${") {
		return c.document.Errorf(at, "a label's key is fixed; only its value may hold ${...}")
	}
	if problems := validation.IsQualifiedName(key); len(problems) > 0 {
		return c.document.Errorf(at, "not a label's key: %s", strings.Join(problems, "; "))
	}
	return nil
}

// query evaluates the target's expressions and returns the Query. home is the facade's
// namespace.
func (t *target) query(ctx context.Context, vars map[string]any, home string) (query expanders.Query, err error) {
	query = expanders.Query{Group: t.ref.Group, Version: t.ref.Version, Kind: t.ref.Kind, Namespace: home, Protect: t.ref.Protect}
	if t.namespace != nil {
		query.Namespace, err = t.namespace.eval(ctx, vars)
		if err != nil {
			return query, err
		}
	}
	if t.name != nil {
		query.Name, err = t.name.eval(ctx, vars)
		return query, err
	}
	terms := make([]string, len(t.requirements))
	for i, r := range t.requirements {
		terms[i], err = r.eval(ctx, vars)
		if err != nil {
			return query, err
		}
	}
	query.Selector = strings.Join(terms, ",")
	return query, nil
}

// eval returns the requirement in selector syntax. Values need no escaping, because a valid
// label value has none of a selector's punctuation.
func (r requirement) eval(ctx context.Context, vars map[string]any) (_ string, err error) {
	values := make([]string, len(r.values))
	for i, value := range r.values {
		values[i], err = value.eval(ctx, vars)
		if err != nil {
			return "", err
		}
	}
	slices.Sort(values)
	term, err := labels.NewRequirement(r.key, r.operator, slices.Compact(values))
	if err != nil {
		return "", err
	}
	return term.String(), nil
}

// describe names one object of a query for a message, or all of its objects if name is empty.
func (t *target) describe(query expanders.Query, name string) string {
	what := fmt.Sprintf("%s %q", query.Kind, name)
	if name == "" {
		what = query.Kind + " objects"
	}
	if name == "" && query.Selector != "" {
		what += fmt.Sprintf(" that match %q", query.Selector)
	}
	if t.namespace != nil {
		what += fmt.Sprintf(" in namespace %q", query.Namespace)
	}
	return what
}
