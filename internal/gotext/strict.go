package gotext

import (
	"errors"
	"slices"
	"strings"
	"text/template"
)

var errUndefined = errors.New("the value is missing or null, and the stage is strict: give it a default, or test it with if")

// printers are the functions that turn a missing value into text.
var printers = strings.Fields(PrintFunc + ` quote squote cat print printf println toString join html js urlquery
	toYaml mustToYaml toYamlPretty toJson mustToJson toPrettyJson mustToPrettyJson toRawJson mustToRawJson toToml mustToToml`)

// RefuseUndefined makes a Guard's printing functions fail on a missing value. It is used
// instead of missingkey=error, which would also reject {{ if .absent }}.
func RefuseUndefined(funcs template.FuncMap) {
	for _, name := range printers {
		if lenient, used := funcs[name].(Func); used {
			funcs[name] = func(args ...any) (any, error) {
				if slices.Contains(args, nil) {
					return nil, errUndefined
				}
				return lenient(args...)
			}
		}
	}
}
