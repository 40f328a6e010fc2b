package conversion

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/internal/expr"
	"github.com/segue-project/segue/internal/fieldpath"
)

var environment = sync.OnceValues(func() (*expr.Env, error) { return expr.NewEnv("self") })

// RuleError says what is wrong with one entry of a version's conversions.
type RuleError struct {
	Version string
	Index   int
	// Key is the entry's field that is the cause.
	Key  string
	from string
	err  error
}

func (e *RuleError) Error() string {
	return fmt.Sprintf("the conversion of %s in %s: %s: %v", e.from, e.Version, e.Key, e.err)
}

// compile gives a previous version its mappings.
func (v *version) compile(current *version, rules []v1alpha1.Conversion) error {
	v.up, v.down = &mapping{from: v, to: current}, &mapping{from: current, to: v}
	for i := range rules {
		if key, err := v.addRule(rules, i); err != nil {
			return &RuleError{Version: v.name, Index: i, Key: key, from: rules[i].From, err: err}
		}
	}
	v.down.named = v.up.named
	for _, m := range []*mapping{v.up, v.down} {
		slices.SortStableFunc(m.moves, func(a, b move) int { return len(a.to) - len(b.to) })
	}
	return nil
}

// addRule returns, with an error, the key of the rule that is its cause.
func (v *version) addRule(rules []v1alpha1.Conversion, index int) (key string, err error) {
	rule := rules[index]
	from, err := v.parsePath(rule.From)
	switch {
	case err != nil:
		return "from", err
	case rule.Drop && rule.To+rule.Up+rule.Down != "":
		return "drop", errors.New("a field that is dropped has no to, up or down: remove them, or remove drop")
	case rule.Drop:
		v.up.named, v.up.dropped = append(v.up.named, from), append(v.up.dropped, from)
		return "", nil
	case rule.To == "":
		return "to", errors.New("name the field that it becomes, or write drop: true")
	}
	to, err := v.up.to.parsePath(rule.To)
	if err != nil {
		return "to", err
	} else if to[0] != from[0] {
		return "to", fmt.Errorf("a field cannot leave the %s", from[0])
	}
	v.up.named = append(v.up.named, from, to)
	if err := v.up.addMove(from, to, rule.Up); err != nil {
		return "up", err
	}
	if rule.Down != "" || rule.Up == "" {
		return "down", v.down.addMove(to, from, rule.Down)
	}
	// Where one field becomes several, one of the rules gives the way back.
	if !slices.ContainsFunc(rules, func(other v1alpha1.Conversion) bool {
		return other.From == rule.From && other.To != "" && (other.Down != "" || other.Up == "")
	}) {
		return "down", fmt.Errorf("write the CEL that gives %s back from %s", rule.From, rule.To)
	}
	return "", nil
}

// ownStatus lists the fields of the status that are the same in every version.
var ownStatus = []string{"conditions", "composition", "observedGeneration"}

func (v *version) parsePath(text string) (Path, error) {
	steps, err := fieldpath.Parse(text)
	if strings.Contains(text, "[*]") || slices.ContainsFunc(steps, func(step fieldpath.Step) bool { return step.InList }) {
		return nil, errors.New("a path cannot lead into a list: name the list, and convert it with self.map(...)")
	} else if err != nil {
		return nil, err
	}
	var path Path
	for _, step := range steps {
		path = append(path, step.Key)
	}
	if len(path) < 2 || path[0] != "spec" && (path[0] != "status" || slices.Contains(ownStatus, path[1])) {
		return nil, fmt.Errorf("%s is not a field of the spec or an output: write a path such as spec.size", text)
	}
	if SchemaAt(v.root, path) == nil {
		return nil, fmt.Errorf("%s has no field %s", v.name, path)
	}
	return path, nil
}

func (m *mapping) addMove(from, to Path, source string) error {
	if slices.ContainsFunc(m.moves, func(other move) bool { return slices.Equal(other.to, to) }) {
		return fmt.Errorf("an earlier conversion sets %s of %s already", to, m.to.name)
	}
	next := move{from: from, to: to}
	if source != "" {
		env, err := environment()
		if err == nil {
			next.expression, err = env.Expression(source)
		}
		if err == nil {
			err = m.checkTypes(next)
		}
		if err != nil {
			return err
		}
	}
	m.moves = append(m.moves, next)
	return nil
}

// checkTypes tries a move on a made-up value. It returns only the errors that other values
// would have too.
func (m *mapping) checkTypes(move move) error {
	schema := SchemaAt(m.from.root, move.from)
	value, sure := sample(schema)
	source := map[string]any{}
	_ = unstructured.SetNestedField(source, value, move.from...) // the map is empty
	_, _, err := m.result(move, source)
	if err == nil || !sure {
		return nil
	}
	if missing, ok := errors.AsType[*expr.MissingError](err); ok {
		steps, _ := fieldpath.Parse(missing.Path)
		var path Path
		for _, step := range steps {
			path = append(path, step.Key)
		}
		if len(path) > 1 && path[0] == "self" && !slices.Contains(path, "") && SchemaAt(schema, path[1:]) == nil {
			return fmt.Errorf("it reads %s, which %s of %s does not have", missing.Path, move.from, m.from.name)
		}
	}
	if _, ok := errors.AsType[misfitError](err); ok || strings.HasPrefix(err.Error(), "no such overload") {
		return err
	}
	return nil
}
