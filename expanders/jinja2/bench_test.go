package jinja2

import (
	"fmt"
	"testing"
)

// BenchmarkManyObjects shows whether the cost of a stage grows with its objects alone.
func BenchmarkManyObjects(b *testing.B) {
	const template = `{%% for i in range(%d) %%}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ facade.metadata.name }}-{{ i }}
data:
  host: {{ values.db.host | quote }}
{%% endfor %%}`
	for _, objects := range []int{200, 2000} {
		b.Run(fmt.Sprint(objects), func(b *testing.B) {
			program, input := compile(b, fmt.Sprintf(template, objects)), sampleInput()
			b.ReportAllocs()
			for b.Loop() {
				if _, err := program.Evaluate(b.Context(), input); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
