package jinja2

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"testing"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/limits"
)

const (
	stepLimit       = "limit of 10000000 steps"
	depthLimit      = "recursion depth limit of 200"
	outputLimit     = "output exceeds the limit of 16 MiB"
	allocationLimit = "allocation limit of 64 MiB"
)

// repeated applies a change to ns.v a number of times, and then prints a result.
func repeated(start, change, times, result string) string {
	return "{% set ns = namespace(v=" + start + ") %}{% for i in range(" + times + ") %}" +
		"{% set ns.v = " + change + " %}{% endfor %}{{ " + result + " }}"
}

func TestRenderLimits(t *testing.T) {
	const cyclic = "{% set a, b = [], [] %}{% do a.append(a) %}{% do b.append(b) %}"
	for source, want := range map[string]string{
		"{% for i in range(n) %}{% endfor %}":          stepLimit,
		"{% for i in range(n) if false %}{% endfor %}": stepLimit,
		"{{ range(n) | sum }}":                         stepLimit,
		"{{ 'a' in range(n) }}":                        stepLimit,
		"{{ range(n) | select('none') | first }}":      stepLimit,
		"{% set s = 'x' * 1000000 %}{% for i in range(n) %}{% do 'y' in s %}{% endfor %}":  stepLimit,
		"{{ ('a' * 100000) | regex_replace('a*b|a') }}":                                    stepLimit,
		repeated("([], [])", "([ns.v[0]] * 2, [ns.v[1]] * 2)", "99", "ns.v[0] == ns.v[1]"): stepLimit,

		"{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}":         depthLimit,
		"{% macro m(a=m()) %}{% endmacro %}{{ m() }}":             depthLimit,
		"{% for x in [1] recursive %}{{ loop([1]) }}{% endfor %}": depthLimit,
		"{% block b %}{{ self.b() }}{% endblock %}":               depthLimit,
		"{% set ns = namespace() %}{% set ns.me = ns %}{{ ns }}":  depthLimit,
		cyclic + "{{ a }}":                                          depthLimit,
		cyclic + "{{ a == b }}":                                     depthLimit,
		cyclic + "{{ a < b }}":                                      depthLimit,
		cyclic + "{{ a | tojson }}":                                 depthLimit,
		cyclic + "{{ a | toyaml }}":                                 depthLimit,
		cyclic + "{{ a | pprint }}":                                 depthLimit,
		repeated("()", "(ns.v,)", "9999", "{ns.v: 1}"):              depthLimit,
		repeated("[1]", "ns.v | map('abs')", "9999", "ns.v | list"): depthLimit,

		"{% for i in range(n) %}{{ i }} is a line of some length\n{% endfor %}":             outputLimit,
		"{% set s %}{% for i in range(n) %}a line of some length\n{% endfor %}{% endset %}": outputLimit,

		"{{ range(n) | list }}":                                                   allocationLimit,
		"{{ range(n) | select | list }}":                                          allocationLimit,
		"{{ range(n) | join('-' * 99) }}":                                         allocationLimit,
		"{{ dict.fromkeys(range(n)) }}":                                           allocationLimit,
		"{{ cycler(*range(n)) }}":                                                 allocationLimit,
		"{{ 'x' * n }}":                                                           allocationLimit,
		"{{ [1] * n }}":                                                           allocationLimit,
		"{{ 'x' | center(n) }}":                                                   allocationLimit,
		"{{ 'x'.zfill(n) }}":                                                      allocationLimit,
		"{{ '\t'.expandtabs(n) }}":                                                allocationLimit,
		"{{ 'x' | indent(n) }}":                                                   allocationLimit,
		"{{ ('x\n' * 99999) | indent(99999) }}":                                   allocationLimit,
		"{{ [1] | tojson(n) }}":                                                   allocationLimit,
		"{{ '%*d' % (n, 1) }}":                                                    allocationLimit,
		"{{ '%.*f' % (n, 1) }}":                                                   allocationLimit,
		"{{ '%99999999999999999999s' % 1 }}":                                      allocationLimit,
		"{{ '{:0{},}'.format(1, n) }}":                                            allocationLimit,
		"{{ [1] | batch(n, 0) | list }}":                                          allocationLimit,
		"{{ [1] | slice(n) | list }}":                                             allocationLimit,
		"{{ ('x' * 99999) | replace('', 'y' * 99999) }}":                          allocationLimit,
		"{{ (',' * 9999999).split(',') }}":                                        allocationLimit,
		"{{ ('x' * 9999) | regex_replace('', 'y' * 99999) }}":                     allocationLimit,
		"{{ 'x' | regex_replace('x{1000}' * 500) }}":                              allocationLimit,
		repeated("'x'", "ns.v ~ ns.v", "99", "1"):                                 allocationLimit,
		repeated("'x'", "ns.v + ns.v", "99", "1"):                                 allocationLimit,
		repeated("[1]", "ns.v + ns.v", "99", "1"):                                 allocationLimit,
		repeated("'x'", "ns.v | b64encode", "99", "1"):                            allocationLimit,
		repeated("[]", "{'next': ns.v}", "n", "1"):                                allocationLimit,
		repeated("'x' * 999", "[ns.v, ns.v]", "99", "ns.v"):                       allocationLimit,
		"{% set l = [] %}{% for i in range(n) %}{% do l.append(i) %}{% endfor %}": allocationLimit,
	} {
		program := compile(t, "{% set n = facade.spec.huge %}"+source)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := program.Evaluate(t.Context(), sampleInput())
		runtime.ReadMemStats(&after)
		checkMessage(t, source, err, want)
		// The total includes garbage, so it is well above what was ever live.
		if total := (after.TotalAlloc - before.TotalAlloc) >> 20; total > 256*padding {
			t.Errorf("%s\nallocated %d MiB before it was stopped", source, total)
		}
	}
}

func TestNestingLimit(t *testing.T) {
	deep := func(s string) string { return strings.Repeat(s, 10_000) }
	for _, source := range []string{
		"{{ " + deep("(") + "1" + deep(")") + " }}",
		"{{ " + deep("[") + deep("]") + " }}",
		"{{ " + deep("- ") + "1 }}",
		"{{ " + deep("not ") + "1 }}",
		"{{ 1" + deep(" + 1") + " }}",
		"{{ a" + deep(".b") + " }}",
		"{{ a" + deep(" | abs") + " }}",
		"{{ 1" + deep(" if 1 else 1") + " }}",
		"{% set " + deep("(") + "a" + deep(",)") + " = 1 %}",
		"{% set a" + deep(" | trim") + " %}{% endset %}",
		deep("{% if 1 %}") + deep("{% endif %}"),
	} {
		_, err := New().Compile(t.Context(), expanders.Config{Template: source})
		checkMessage(t, source[:40], err, depthLimit)
	}
}

func TestWithinLimits(t *testing.T) {
	for source, want := range map[string]int{
		"{{ 'x' * 16 * 1024 * 1024 }}":                                                    limits.RenderBytes,
		"{% macro m(n) %}x{{ m(n - 1) if n > 1 }}{% endmacro %}{{ m(200) }}":              limits.RecursionDepth,
		"{% for i in range(2000) %}{{ ('k: v\n' * 1000) | indent(2, true) }}{% endfor %}": 2000 * 7000,
		"{{ range(facade.spec.huge)[-1] in range(facade.spec.huge) }}":                    len("True"),
	} {
		if got := len(render(t, source, sampleInput())); got != want {
			t.Errorf("%s\ngave %d bytes, want %d", source, got, want)
		}
	}
}

// expiring is a context that is done once it has been asked a number of times.
type expiring struct {
	context.Context
	polls int
}

func (e *expiring) Err() error {
	e.polls--
	if e.polls < 0 {
		return context.DeadlineExceeded
	}
	return nil
}

func TestStopsWhenTheContextIsDone(t *testing.T) {
	for source, polls := range map[string]int{
		"text": 0,
		"{% for i in range(999999) %}{% endfor %}":   5,
		"{{ range(99999) | sort | first }}":          250,
		"{{ ('a' * 99999) | regex_replace('a*b') }}": 20,
	} {
		ctx := &expiring{t.Context(), polls}
		_, err := compile(t, source).Evaluate(ctx, expanders.Input{})
		// One poll finds it done, and context.Cause makes another.
		if !errors.Is(err, context.DeadlineExceeded) || ctx.polls != -2 {
			t.Errorf("%s\ngot the error %v with %d polls left, want the context's at once", source, err, ctx.polls)
		}
	}
}
