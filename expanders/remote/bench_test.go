package remote

import (
	"context"
	"net"
	"strings"
	"testing"

	"github.com/segue-project/segue/expanders"
)

// verbatim renders its template as it is, so that only the call is measured.
type verbatim []byte

func (verbatim) Compile(_ context.Context, config expanders.Config) (expanders.Program, error) {
	return verbatim(config.Template), nil
}

func (v verbatim) Evaluate(context.Context, expanders.Input) (expanders.Result, error) {
	return expanders.Result{Manifests: v}, nil
}

// BenchmarkEvaluate is a round trip on loopback. It counts the server's work too.
func BenchmarkEvaluate(b *testing.B) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	served := make(chan error, 1)
	go func() { served <- expanders.Serve(b.Context(), listener, verbatim{}) }()
	b.Cleanup(func() {
		if err := <-served; err != nil {
			b.Error(err)
		}
	})

	expander, err := newPool().expander(listener.Addr().String(), nil)
	if err != nil {
		b.Fatal(err)
	}
	template := strings.Repeat("---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: shop}\n", 6)
	program, err := expander.Compile(b.Context(), expanders.Config{Template: template, Resource: "shops"})
	if err != nil {
		b.Fatal(err)
	}
	input := expanders.Input{
		Facade: map[string]any{"metadata": map[string]any{"name": "shop", "namespace": "team"}, "spec": map[string]any{"replicas": int64(2)}},
		Values: map[string]any{"db": map[string]any{"host": "db.local"}},
	}
	b.ReportAllocs()
	for b.Loop() {
		if result, err := program.Evaluate(b.Context(), input); err != nil || len(result.Manifests) != len(template) {
			b.Fatalf("got %+v, %v", result, err)
		}
	}
}
