package helm_test

import (
	"fmt"
	"testing"
)

func configMaps(objects int) string {
	return withFiles("", "templates/parts.yaml", fmt.Sprintf(`{{ range until %d }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $.Release.Name }}-{{ . }}
data:
  host: {{ $.Values.facade.spec.host | quote }}
{{ end }}`, objects))
}

func BenchmarkCompile(b *testing.B) {
	template := configMaps(1)
	b.ReportAllocs()
	for b.Loop() {
		must(compile(template))
	}
}

// BenchmarkManyObjects shows whether the cost of a stage grows with its objects alone.
func BenchmarkManyObjects(b *testing.B) {
	for _, objects := range []int{200, 2000} {
		b.Run(fmt.Sprint(objects), func(b *testing.B) {
			program, in := must(compile(configMaps(objects))), input("host: db.local")
			b.ReportAllocs()
			for b.Loop() {
				must(program.Evaluate(b.Context(), in))
			}
		})
	}
}
