package getter_test

import (
	"testing"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/expanders/getter"
)

var lookup = expanders.Config{Resource: "shops", Template: `
valuesFrom:
- name: db
  resourceRef: {kind: Service, nameSuffix: -db}
  fieldRef:
  - {path: .spec.clusterIP, as: host}
  - {path: ".spec.ports[0].port", as: port}
`}

func BenchmarkCompile(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		if _, err := getter.New().Compile(b.Context(), lookup); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkEvaluate reads from memory, as the controller does from its cache.
func BenchmarkEvaluate(b *testing.B) {
	program, err := getter.New().Compile(b.Context(), lookup)
	if err != nil {
		b.Fatal(err)
	}
	input := expanders.Input{Facade: facade, Reader: cluster{
		{Kind: "Service", Namespace: "team", Name: "shop-db"}: {
			"spec": object{"clusterIP": "10.96.0.7", "ports": []any{object{"port": int64(5432)}}},
		},
	}}
	b.ReportAllocs()
	for b.Loop() {
		if result, err := program.Evaluate(b.Context(), input); err != nil || result.Values["db"] == nil {
			b.Fatalf("got %+v, %v", result, err)
		}
	}
}
