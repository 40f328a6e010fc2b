package getter_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/expanders/getter"
)

type readerFunc func(expanders.Query) []object

func (f readerFunc) Read(_ context.Context, query expanders.Query) ([]object, error) {
	return f(query), nil
}

// services behaves like a Reader that treats an empty namespace as all namespaces.
func services(query expanders.Query) []object {
	selector, _ := labels.Parse(query.Selector)
	var found []object
	for _, s := range []struct {
		namespace, name, app string
		ip                   any
	}{{"team", "a", "shop", "1"}, {"team", "b", "shop", "2"}, {"team", "c", "blog", nil}, {"platform", "a", "shop", "3"}} {
		if (query.Namespace == "" || query.Namespace == s.namespace) && (query.Name == "" || query.Name == s.name) && selector.Matches(labels.Set{"app": s.app}) {
			found = append(found, object{"metadata": object{"namespace": s.namespace, "name": s.name}, "ip": s.ip, "peer": "b"})
		}
	}
	return found
}

func withSpec(spec object) object { return object{"metadata": facade["metadata"], "spec": spec} }

// outcome returns the values as JSON, the wait or the error.
func outcome(t *testing.T, sources string, input expanders.Input) string {
	t.Helper()
	var result expanders.Result
	program, err := getter.New().Compile(t.Context(), expanders.Config{Template: "valuesFrom: [" + sources + "]"})
	if err != nil {
		return "compiling: " + err.Error()
	}
	result, err = program.Evaluate(t.Context(), input)
	if err != nil {
		return err.Error()
	} else if result.Wait != "" {
		return result.Wait
	}
	text, _ := json.Marshal(result.Values)
	return string(text)
}

func TestQueries(t *testing.T) {
	input := expanders.Input{
		Facade: withSpec(object{"peer": "b", "empty": "", "path": "../a", "wide": "shop,app", "number": int64(7)}),
		Values: object{"home": "platform"}, Reader: readerFunc(services),
	}
	for ref, want := range map[string]string{
		`name: "${facade.spec.peer}"`:                                                     `{"s":{"ip":"2"}}`,
		`name: a, namespace: platform`:                                                    `{"s":{"ip":"3"}}`,
		`name: b, namespace: "${values.home}"`:                                            `waiting for Service "b" in namespace "platform" to exist and have ip`,
		`nameSuffix: "-${facade.spec.number}"`:                                            `waiting for Service "shop-7" to exist`,
		`name: "${values.db.name}"`:                                                       `waiting for values.db, which the source "s" needs`,
		`selector: {matchLabels: {app: "${facade.metadata.name}"}}`:                       `{"s":[{"ip":"1"},{"ip":"2"}]}`,
		`selector: {matchLabels: {app: "${facade.spec.empty}"}}`:                          `{"s":[]}`,
		`selector: {matchLabels: {app: "${facade.spec.number}"}}`:                         `{"s":[]}`,
		`selector: {matchLabels: {app: shop}}, minMatches: 2`:                             `{"s":[{"ip":"1"},{"ip":"2"}]}`,
		`selector: {matchLabels: {app: shop}}, minMatches: 3`:                             `waiting for Service objects that match "app=shop": found 2 of at least 3`,
		`selector: {}, namespace: platform`:                                               `{"s":[{"ip":"3"}]}`,
		`selector: {matchExpressions: [{key: app, operator: Exists}]}`:                    `waiting for Service "c" to have ip`,
		`selector: {matchExpressions: [{key: app, operator: NotIn, values: [blog, ""]}]}`: `{"s":[{"ip":"1"},{"ip":"2"}]}`,

		`name: "${facade.spec.empty}"`:                              `line 1: valuesFrom[0].resourceRef.name: the value of "${facade.spec.empty}" is not valid`,
		`name: "${facade.spec.path}"`:                               `is not valid: a name has`,
		`name: a, namespace: "${facade.spec.empty}"`:                `resourceRef.namespace: the value of "${facade.spec.empty}" is not valid`,
		`selector: {matchLabels: {app: "${facade.spec.wide}"}}`:     `selector.matchLabels.app: the value of "${facade.spec.wide}" is not valid`,
		`selector: {matchLabels: {app: "${facade.spec.?missing}"}}`: `must give a string, an int or a bool`,

		`name: "${password(8)}"`:                                 `compiling: line 1: valuesFrom[0].resourceRef.name: ${password(8)}: column 9: password() gives a new value`,
		`name: "${values.s.ip}"`:                                 `the source "s" has not been read yet`,
		`namespace: Team`:                                        `compiling: line 1: valuesFrom[0].resourceRef.namespace: the value of "Team" is not valid`,
		`name: a, selector: {}`:                                  `selector: cannot be combined with name`,
		`minMatches: 1`:                                          `minMatches: needs a selector`,
		`selector: {}, minMatches: -1`:                           `minMatches: must not be negative`,
		`selector: {}, minMatches: many`:                         `minMatches: expected a whole number`,
		`selector: {app: shop}`:                                  `selector.app: unknown field; the fields here are matchLabels, matchExpressions`,
		`selector: {matchLabels: {app: 1}}`:                      `matchLabels.app: expected a string`,
		`selector: {matchLabels: {"${facade.spec.peer}": a}}`:    `a label's key is fixed`,
		`selector: {matchExpressions: [{operator: Exists}]}`:     `matchExpressions[0].key: not a label's key`,
		`selector: {matchExpressions: [{key: a, operator: Is}]}`: `operator: must be In, NotIn`,
		`selector: {matchExpressions: [{key: a, operator: In}]}`: `values: In and NotIn need values`,
	} {
		if got := outcome(t, "{name: s, resourceRef: {kind: Service, "+ref+"}, fieldRef: [{path: ip, as: ip}]}", input); !strings.Contains(got, want) {
			t.Errorf("%s\n got %s\nwant %s", ref, got, want)
		}
	}
}

func TestDefaultsAndChains(t *testing.T) {
	const ip = "{path: ip, as: ip, default: none}"
	for sources, want := range map[string]string{
		"{name: s, resourceRef: {kind: Service, selector: {}}, fieldRef: [" + ip + "]}":                                         `{"s":[{"ip":"1"},{"ip":"2"},{"ip":"none"}]}`,
		"{name: s, resourceRef: {kind: Service}, fieldRef: [" + ip + ", {path: a, as: a, default: [9007199254740993, false]}]}": `{"s":{"a":[9007199254740993,false],"ip":"none"}}`,
		"{name: s, resourceRef: {kind: Service}, fieldRef: [{path: a, as: a, default: ''}, {path: b, as: b, default: 0}]}":      `{"s":{"a":"","b":0}}`,
		"{name: s, resourceRef: {kind: Service}, fieldRef: [" + ip + ", {path: peer, as: peer}]}":                               `waiting for Service "shop" to exist and have peer`,
		"{name: s, resourceRef: {kind: Service}}":                                                                               `waiting for Service "shop" to exist`,
		"{name: a, resourceRef: {kind: Service, name: a}, fieldRef: [{path: peer, as: peer}]}," +
			"{name: b, resourceRef: {kind: Service, name: '${values.a.peer}'}, fieldRef: [" + ip + "]}": `{"a":{"peer":"b"},"b":{"ip":"2"}}`,
	} {
		input := expanders.Input{Facade: facade, Values: object{}, Reader: readerFunc(services)}
		if got := outcome(t, sources, input); got != want || len(input.Values) > 0 {
			t.Errorf("%s\n got %s, and the input %v\nwant %s", sources, got, input.Values, want)
		}
	}
}

func TestNoNamespaceNeverMeansAll(t *testing.T) {
	input := expanders.Input{Facade: object{"metadata": object{"name": "a"}}, Reader: readerFunc(services)}
	for _, ref := range []string{"{kind: Service}", "{kind: Service, selector: {}}"} {
		if got := outcome(t, "{name: s, resourceRef: "+ref+"}", input); !strings.Contains(got, "set resourceRef.namespace") {
			t.Errorf("%s: got %s", ref, got)
		}
	}
	input.Reader = cluster{{Kind: "Node", Name: "a"}: {"metadata": object{"name": "a"}}}
	if got := outcome(t, "{name: s, resourceRef: {kind: Node}}", input); got != `{"s":{}}` {
		t.Errorf("a cluster-scoped kind: got %s", got)
	}
}

func TestDescribeExpressions(t *testing.T) {
	got := compile(t, expanders.Config{
		Schema: []byte(`{"type": "object", "properties": {"spec": {"type": "object", "properties": {"peer": {"type": "string"}}}}}`),
		Template: `valuesFrom:
- {name: a, resourceRef: {kind: Service, name: "${facade.spec.pere}", namespace: "${fetched.home.name}"}}
- {name: b, resourceRef: {kind: Service, selector: {matchLabels: {a: "${values.a.x}", b: "${stages.db[0].kind}"}}}}`,
	}).(expanders.Describer).Describe()
	want := expanders.Description{
		ReadsKnown: true, ValuesOnly: true, Repeatable: true, Reads: [][]string{{"stages", "db"}, {"values", "home", "name"}},
		Mismatches: []expanders.Error{{Line: 2, Message: "valuesFrom[0].resourceRef.name: ${facade.spec.pere}: column 12: spec.pere is not in the schema (did you mean spec.peer?)"}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

// FuzzSelectorValue checks that input is refused, or stays the one value of its term.
func FuzzSelectorValue(f *testing.F) {
	for _, seed := range []string{"shop", "", "a,b", "a),b notin (c", "in", "notin", "!a", " a"} {
		f.Add(seed)
	}
	program, err := getter.New().Compile(f.Context(), expanders.Config{Template: `valuesFrom: [{name: s, resourceRef: {kind: Pod, selector: {
		matchLabels: {a: "${facade.spec.v}"}, matchExpressions: [{key: b, operator: In, values: ["${facade.spec.v}"]}]}}}]`})
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, value string) {
		_, _ = program.Evaluate(t.Context(), expanders.Input{Facade: withSpec(object{"v": value}), Reader: readerFunc(func(query expanders.Query) []object {
			terms, err := labels.ParseToRequirements(query.Selector)
			if err != nil || len(terms) != 2 {
				t.Fatalf("%q gave %q: %v", value, query.Selector, err)
			}
			for _, term := range terms {
				if values := term.Values(); values.Len() != 1 || !values.Has(value) {
					t.Errorf("%q gave %q", value, query.Selector)
				}
			}
			return nil
		})})
	})
}
