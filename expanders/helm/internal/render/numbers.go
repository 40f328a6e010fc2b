package render

import (
	"text/template"

	"github.com/segue-project/segue/internal/gotext"
)

// exponentFrom is the least float64 that a template prints with an exponent.
const exponentFrom = 1_000_000

// decodeAsHelm gives charts the float64 that Helm makes of every number in YAML.
func decodeAsHelm(funcs template.FuncMap) {
	for _, name := range []string{"fromYaml", "fromYamlArray", "fromJson", "fromJsonArray", "mustFromJson"} {
		if decode, used := funcs[name].(gotext.Func); used {
			funcs[name] = func(args ...any) (any, error) {
				value, err := decode(args...)
				return smallAsFloat(value), err
			}
		}
	}
}

// smallAsFloat gives decoded numbers Helm's type, where that does not change how
// they print. It changes its argument.
func smallAsFloat(value any) any {
	switch value := value.(type) {
	case int64:
		if -exponentFrom < value && value < exponentFrom {
			return float64(value)
		}
	case []any:
		for i, item := range value {
			value[i] = smallAsFloat(item)
		}
	case map[string]any:
		for key, item := range value {
			value[key] = smallAsFloat(item)
		}
	}
	return value
}
