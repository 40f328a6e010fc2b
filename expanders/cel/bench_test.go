package cel_test

import (
	"fmt"
	"testing"
)

const configMaps = `
resources:
- name: part
  forEach: {in: lists.range(%d)}
  definition:
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: "${facade.metadata.name}-${item}"}
    data: {host: "${values.db.host}"}
`

func BenchmarkCompile(b *testing.B) {
	template := fmt.Sprintf(configMaps, 1)
	b.ReportAllocs()
	for b.Loop() {
		compile(b, template)
	}
}

// BenchmarkManyObjects shows whether the cost of a stage grows with its objects alone.
func BenchmarkManyObjects(b *testing.B) {
	for _, objects := range []int{200, 2000} {
		b.Run(fmt.Sprint(objects), func(b *testing.B) {
			program := compile(b, fmt.Sprintf(configMaps, objects))
			b.ReportAllocs()
			for b.Loop() {
				if _, err := program.Evaluate(b.Context(), input); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
