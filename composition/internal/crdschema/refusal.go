package crdschema

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/internal/fieldpath"
)

var (
	schemaRoot = regexp.MustCompile(`spec\.(validation|versions\[\d+\]\.schema)\.openAPIV3Schema\.`)
	property   = regexp.MustCompile(`properties\[([^\]]*)\]`)
	// serverStep matches one step of a path: a property, an index or a keyword.
	serverStep = regexp.MustCompile(property.String() + `|\[(\d+)\]|[^.\[\]]+`)
	// The server prints a refused rule or schema as a Go value, with addresses in it.
	goValue = regexp.MustCompile(`Invalid value: &?apiextensions\.\w+\{.*\}: `)
)

// Refusal rewords the server's refusal of a CRD in the paths of the facade. For
// diag.PathOf, the error names the field of its first cause.
func Refusal(err error) error {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || status.ErrStatus.Details == nil || len(status.ErrStatus.Details.Causes) == 0 {
		return err
	}
	var messages []string
	for _, cause := range status.ErrStatus.Details.Causes {
		path := property.ReplaceAllString(schemaRoot.ReplaceAllString(cause.Field, ""), "$1")
		path = strings.ReplaceAll(path, "x-kubernetes-validations", "validation")
		messages = append(messages, path+": "+goValue.ReplaceAllString(cause.Message, ""))
	}
	slices.Sort(messages)
	err = errors.New("the API server refuses the schema: " + strings.Join(slices.Compact(messages), "; "))
	return diag.InField(facadePath(status.ErrStatus.Details.Causes[0].Field), err)
}

// facadePath turns the server's path of a part of a CRD's schema into a path of the facade,
// such as spec.replicas.default or spec.validation[0].rule.
func facadePath(serverPath string) fieldpath.Path {
	var path fieldpath.Path
	for _, match := range serverStep.FindAllStringSubmatch(schemaRoot.ReplaceAllString(serverPath, ""), -1) {
		index, err := strconv.Atoi(match[2])
		switch {
		case err == nil:
			path = path.Index(index)
		case match[0] == "x-kubernetes-validations":
			path = path.Key("validation")
		default:
			path = path.Key(cmp.Or(match[1], match[0]))
		}
	}
	return path
}
