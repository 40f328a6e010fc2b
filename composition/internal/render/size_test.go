package render

import (
	"errors"
	"strings"
	"testing"

	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/redact"
	"github.com/segue-project/segue/internal/limits"
)

func TestTheSizeOfAFacade(t *testing.T) {
	type render struct {
		stage   string
		purpose Purpose
		size    size
		want    error
	}
	text := size{bytes: limits.RenderBytes}
	values := size{values: limits.Values}
	for name, renders := range map[string][]render{
		"text adds up":              {{"a", ForApply, text, nil}, {"b", ForApply, text, nil}, {"c", ForApply, size{bytes: 1}, errFacadeBytes}},
		"values add up":             {{"a", ForApply, values, nil}, {"b", ForApply, values, nil}, {"c", ForApply, size{values: 1}, errFacadeValues}},
		"maps add up":               {{"a", ForApply, size{maps: limits.FacadeMaps}, nil}, {"b", ForApply, size{maps: 1}, errFacadeMaps}},
		"a stage counts once":       {{"a", ForApply, text, nil}, {"a", ForValidation, text, nil}, {"b", ForLookAhead, text, nil}, {"b", ForApply, text, nil}, {"a", ForLookAhead, text, nil}},
		"the look-ahead is limited": {{"a", ForApply, text, nil}, {"b", ForLookAhead, text, nil}, {"c", ForLookAhead, text, errFacadeBytes}},
		"and refuses no stage":      {{"b", ForLookAhead, text, nil}, {"c", ForLookAhead, text, nil}, {"d", ForLookAhead, text, errFacadeBytes}, {"a", ForApply, text, nil}},
	} {
		var facade facadeSize
		for i, r := range renders {
			if got := facade.add(r.stage, r.purpose, r.size).check(1); !errors.Is(got, r.want) {
				t.Errorf("%s, render %d: got %v, want %v", name, i, got, r.want)
			}
		}
	}
}

func TestTheSizeOfAnOutput(t *testing.T) {
	const object = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
	long := strings.Repeat("x", 1000)
	for name, test := range map[string]struct {
		output Output
		least  size
	}{
		"a comment":      {Output{text: []byte(object + "# " + long)}, size{1000, 5, 2}},
		"aliases":        {Output{text: []byte(object + "data: {a: &x " + long + ", b: *x, c: *x}")}, size{3000, 9, 3}},
		"a broken text":  {Output{text: []byte("[" + long)}, size{1000, 0, 0}},
		"fetched values": {Output{Values: map[string]any{"list": []any{long, long}}}, size{2000, 3, 0}},
	} {
		_ = test.output.parse(t.Context(), &redact.Secrets{}) // a text counts also if it is broken
		got := sizeOf(&test.output)
		if got.values != test.least.values || got.maps != test.least.maps || got.bytes < test.least.bytes || got.bytes > test.least.bytes+100 {
			t.Errorf("%s: got %+v, want about %+v", name, got, test.least)
		}
	}
}

func TestLargeFacadesTakeTurns(t *testing.T) {
	large := &Output{size: size{bytes: limits.RenderBytes}}
	admit := func(tenant string, output *Output, want error) *Renderer {
		t.Helper()
		r := &Renderer{Facade: kube.NewObject(map[string]any{"kind": tenant, "metadata": map[string]any{"namespace": tenant}})}
		t.Cleanup(r.Close)
		if got := r.admit(Request{Stage: &compiler.Stage{}}, output); !errors.Is(got, want) {
			t.Errorf("%s: got %v, want %v", tenant, got, want)
		}
		return r
	}
	first := admit("a", large, nil)
	admit("a", large, limits.ErrBusy)
	admit("a", &Output{}, nil)
	first.Close()
	admit("a", large, nil)
	admit("b", large, nil)
}
