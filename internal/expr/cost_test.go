package expr_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/segue-project/segue/internal/expr"
	"github.com/segue-project/segue/internal/limits"
)

func TestLimits(t *testing.T) {
	var deep any
	for range limits.RecursionDepth + 1 {
		deep = list{deep}
	}
	many := make(list, 100_000)
	for i := range many {
		many[i] = fmt.Sprint(i)
	}
	vars := object{"facade": object{"text": strings.Repeat("x", 1<<20), "huge": strings.Repeat(" ", 4<<20), "many": many, "deep": deep}}
	const budget = "CEL cost budget of 1000000"
	for source, want := range map[string]string{
		"facade.many.all(a, facade.many.all(b, a != '' && b != ''))": budget,
		"facade.many.map(a, facade.text + facade.text).size()":       budget,
		"facade.text.replace('x', facade.text)":                      budget,
		"facade.many.join(facade.text)":                              budget,
		"lists.range(9000).map(i, facade.text).join()":               budget,
		"'%s'.format([lists.range(9000).map(i, facade)])":            budget,
		"lists.range(9000).map(i, facade.many).flatten()":            budget,
		"facade.many.distinct()":                                     budget,
		"sets.equivalent(facade.many, facade.many)":                  budget,
		"lists.range(1000000000)":                                    "exceeds maximum",
		"lists.range(9000).map(i, facade.text)":                      "limit of 16 MiB",
		"json.encode(lists.range(9000).map(i, facade.text))":         "limit of 16 MiB",
		"facade.deep": "limit of 200 levels",

		"facade.many.map(a, hash.sha256(facade.text))":                                                               budget,
		"facade.many.map(a, random.seededInt(0, 9, facade.text))":                                                    budget,
		"random.seededString(1000000000000, 'a')":                                                                    budget,
		"facade.many.map(a, lists.removeAtIndex(facade.many, 0))":                                                    budget,
		"facade.many.map(a, json.marshal(facade.text))":                                                              budget,
		"facade.many.map(a, yaml.unmarshal(facade.text))":                                                            budget,
		"cel.bind(m, facade.many.transformMapEntry(i, a, i < 2000, {a: 1}), facade.many.map(a, m.merge(m)))":         budget,
		"cel.bind(m, lists.range(2000).transformMap(i, a, 1), cel.bind(n, m.transformMap(k, v, m), n.deepMerge(n)))": budget,
		"json.marshal(lists.range(9000).map(i, facade.text))":                                                        "limit of 16 MiB",
		"yaml.marshal(lists.range(9000).map(i, facade.text))":                                                        "limit of 16 MiB",
		"yaml.unmarshal('[&a ' + facade.text + lists.range(20).map(i, ', *a').join() + ']')":                         "limit of 16 MiB",
		"json.unmarshal(facade.huge)":                                                                                "limit of 3 MiB",
	} {
		t.Run(source, func(t *testing.T) {
			if _, _, err := compile(t, "${"+source+"}").Eval(t.Context(), vars); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		})
	}
}

func TestCancellation(t *testing.T) {
	cause := errors.New("time is up")
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	// CEL calls a variable that is a function when it first reads it, so the
	// context ends inside the loop, which would otherwise exhaust the budget.
	vars := object{"facade": func() any { cancel(cause); return true }}
	template := compile(t, "${lists.range(1000).all(a, lists.range(1000).all(b, facade)) || true}")
	if _, _, err := template.Eval(ctx, vars); !errors.Is(err, cause) {
		t.Errorf("got %v, want %v", err, cause)
	}
}

// The time per item must not grow with the length of the list.
func BenchmarkLoop(b *testing.B) {
	for _, length := range []int{500, 50_000} {
		b.Run(fmt.Sprint(length), func(b *testing.B) {
			template := compile(b, fmt.Sprintf("${lists.range(%d).filter(i, i %% 2 == 0).size()}", length))
			vars := expr.StageVars("webapps", input())
			for b.Loop() {
				if _, _, err := template.Eval(b.Context(), vars); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*length), "ns/item")
		})
	}
}
