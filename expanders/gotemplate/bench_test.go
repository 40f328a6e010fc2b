package gotemplate_test

import (
	"fmt"
	"testing"

	"github.com/segue-project/segue/expanders"
)

// BenchmarkManyObjects shows whether the cost of a stage grows with its objects alone.
func BenchmarkManyObjects(b *testing.B) {
	const template = `{{ range until %d }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $.facade.metadata.name }}-{{ . }}
data:
  port: {{ $.values.service.shop.port | quote }}
{{ end }}`
	for _, objects := range []int{200, 2000} {
		b.Run(fmt.Sprint(objects), func(b *testing.B) {
			program, in := compile(b, expanders.Config{Template: fmt.Sprintf(template, objects)}), input()
			b.ReportAllocs()
			for b.Loop() {
				if _, err := program.Evaluate(b.Context(), in); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
