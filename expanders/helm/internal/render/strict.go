package render

import (
	"errors"
	"slices"
	"strings"
	"text/template"

	"github.com/segue-project/segue/internal/gotext"
)

// printers are the functions that turn an undefined value into text.
var printers = strings.Fields(gotext.PrintFunc + ` quote squote cat print printf println toString join html js urlquery
	toYaml mustToYaml toYamlPretty toJson mustToJson toPrettyJson mustToPrettyJson toRawJson mustToRawJson toToml mustToToml`)

// refuseUndefined stands in for the engine's strict mode, which would also refuse
// {{ if .Values.absent }}.
func refuseUndefined(funcs template.FuncMap) {
	for _, name := range printers {
		if lenient, used := funcs[name].(gotext.Func); used {
			funcs[name] = func(args ...any) (any, error) {
				if slices.Contains(args, nil) {
					return nil, errors.New("the value is missing or null, and the stage is strict: give it a default, or test it with if")
				}
				return lenient(args...)
			}
		}
	}
}
