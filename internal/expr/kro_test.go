package expr_test

import (
	"strings"
	"testing"

	"github.com/google/cel-go/cel"
	"github.com/google/go-cmp/cmp"
	"github.com/kubernetes-sigs/kro/pkg/cel/conversion"
	"github.com/kubernetes-sigs/kro/pkg/cel/library"

	"github.com/segue-project/segue/internal/expr"
)

func TestSameResultsAsKro(t *testing.T) {
	kro, err := cel.NewEnv(cel.OptionalTypes(), cel.Variable("facade", cel.DynType),
		library.Hash(), library.Random(), library.Maps(), library.Lists(), library.JSON())
	if err != nil {
		t.Fatal(err)
	}
	for _, source := range []string{
		"json.marshal([hash.sha256('a'), hash.md5('a'), hash.fnv64a(facade.metadata.name)])",
		"[random.seededString(40, facade.metadata.name), random.seededInt(-5, 500, 'a')]",
		"facade.spec.labels.merge({'a': 'x', 'z': 'y'})",
		"facade.deepMerge({'spec': {'labels': {'a': 'x'}, 'ports': []}})",
		"[lists.setAtIndex([1, 2], 0, 3), lists.insertAtIndex([1], 1, 2), lists.removeAtIndex(facade.spec.ports, 0)]",
		"json.marshal(facade)",
		"json.marshal({'<': '&', 'a': facade.?nothing, 'b': duration('1h'), 'c': timestamp('2020-01-01T00:00:00.5Z'), 'd': 1.0})",
		`json.unmarshal('{"a": [1.5, null, true, "b"]}')`,
	} {
		t.Run(source, func(t *testing.T) {
			checked, issues := kro.Compile(source)
			if issues.Err() != nil {
				t.Fatal(issues.Err())
			}
			program, err := kro.Program(checked)
			if err != nil {
				t.Fatal(err)
			}
			value, _, err := program.Eval(object{"facade": input().Facade})
			if err != nil {
				t.Fatal(err)
			}
			want, err := conversion.GoNativeType(value)
			if err != nil {
				t.Fatal(err)
			}
			got, _, err := evaluate(t, "${"+source+"}")
			if diff := cmp.Diff(want, got); err != nil || diff != "" {
				t.Errorf("%v (-kro +got):\n%s", err, diff)
			}
		})
	}
}

func TestMarshalAndOmit(t *testing.T) {
	for _, test := range []struct{ template, want any }{
		{"${json.unmarshal('9007199254740993') + 2}", int64(1<<53 + 3)},
		{`${yaml.unmarshal('---\na: &x [9007199254740993, 0.5, "1"]\n2: *x\n---\n')}`, object{"a": list{int64(1<<53 + 1), 0.5, "1"}, "2": list{int64(1<<53 + 1), 0.5, "1"}}},
		{"${yaml.unmarshal('')}", nil},
		{"${yaml.unmarshal(yaml.marshal(facade)) == facade}", true},
		{"${yaml.marshal({'b': ['no', 1], 'a': {'c': omit()}})}", "a: {}\nb:\n- \"no\"\n- 1\n"},
		{"${'%x'.format([hash.fnv64a('')])}", "cbf29ce484222325"},
		{"${facade.spec.labels.merge({'0': ''}).map(k, k).join()}", "0abcde"},
		{object{"a": "${true ? omit() : 1}", "b": list{"${omit()}", "${1}"}, "c": "x${1}"}, object{"b": list{int64(1)}, "c": "x1"}},
		{"${{'a': facade.spec.?nothing.orValue(omit()), 'b': [omit()]}}", object{"b": list{}}},
	} {
		got, _, err := evaluate(t, test.template)
		if diff := cmp.Diff(test.want, got); err != nil || diff != "" {
			t.Errorf("%v: %v (-want +got):\n%s", test.template, err, diff)
		}
	}
}

func TestMarshalAndOmitErrors(t *testing.T) {
	for _, test := range []struct {
		template any
		want     string
	}{
		{"a${omit()}", "must be the whole value"},
		{object{"${omit()}": "a"}, "must be the whole value"},
		{"${json.marshal([omit()])}", "use json.encode()"},
		{"${json.unmarshal('[hunter' + '2')}", "not valid JSON at byte 2"},
		{"${yaml.unmarshal('*hunter' + '2')}", "not valid YAML"},
		{`${yaml.unmarshal('a: 1\n---\nb: 2')}`, "several documents"},
		{`${yaml.unmarshal('{1: a, "1": b}')}`, "the same as strings"},
		{"${lists.removeAtIndex(facade.spec.ports, 2)}", "out of bounds"},
		{"${random.seededString(facade.metadata.name, 'a')}", "wrong type"},
	} {
		_, _, err := evaluate(t, test.template)
		if err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%v gave %v, want %q", test.template, err, test.want)
		}
	}
	if _, err := stageEnv(t).Expression("true ? omit() : [1]"); err == nil || !strings.Contains(err.Error(), "must be the whole value") {
		t.Errorf("omit() in a bare expression gave %v", err)
	}
}

func TestVariablesNamedLikeLibraries(t *testing.T) {
	for _, name := range []string{"hash", "random", "yaml", "json", "omit"} {
		if err := stageEnv(t).CheckNewVariable(name); err != nil {
			t.Error(err)
		}
		env, err := expr.StageEnv(name)
		if err != nil {
			t.Fatal(err)
		}
		source := strings.ReplaceAll("[X.sha256, X.marshal, X.seededInt, X.size(), ['ab'].map(X, X.size())[0], hash.md5('').size()]", "X", name)
		expression, err := env.Expression(source)
		if err != nil {
			t.Fatal(err)
		}
		got, _, err := expression.Eval(t.Context(), object{name: object{"sha256": "a", "marshal": "b", "seededInt": "c"}})
		if diff := cmp.Diff(list{"a", "b", "c", int64(3), int64(2), int64(16)}, got); err != nil || diff != "" {
			t.Errorf("%s: %v (-want +got):\n%s", name, err, diff)
		}
	}
}
