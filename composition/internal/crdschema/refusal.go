package crdschema

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

var (
	schemaRoot = regexp.MustCompile(`spec\.(validation|versions\[\d+\]\.schema)\.openAPIV3Schema\.`)
	property   = regexp.MustCompile(`properties\[([^\]]*)\]`)
	// The server prints a refused rule or schema as a Go value, with addresses in it.
	goValue = regexp.MustCompile(`Invalid value: &?apiextensions\.\w+\{.*\}: `)
)

// Refusal rewords the server's refusal of a CRD in the paths of the facade.
func Refusal(err error) error {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || status.ErrStatus.Details == nil || len(status.ErrStatus.Details.Causes) == 0 {
		return err
	}
	var faults []string
	for _, cause := range status.ErrStatus.Details.Causes {
		path := property.ReplaceAllString(schemaRoot.ReplaceAllString(cause.Field, ""), "$1")
		path = strings.ReplaceAll(path, "x-kubernetes-validations", "validation")
		faults = append(faults, path+": "+goValue.ReplaceAllString(cause.Message, ""))
	}
	slices.Sort(faults)
	return errors.New("the API server refuses the schema: " + strings.Join(slices.Compact(faults), "; "))
}
