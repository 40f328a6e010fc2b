package dryrun

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/segue-project/segue/composition/internal/conversion"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/kube"
)

// CRDs holds the CRDs that would be created or changed. The server does not have them yet,
// so no dry run can check their objects.
type CRDs map[schema.GroupKind]*CRD

// Add adds a CRD, or replaces the one of the same kind.
func (c CRDs) Add(crd *apiextensionsv1.CustomResourceDefinition) {
	c[schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}] = &CRD{Definition: crd}
}

// Named returns the CRD with a name, or nil.
func (c CRDs) Named(name string) *apiextensionsv1.CustomResourceDefinition {
	for _, crd := range c {
		if crd.Definition.Name == name {
			return crd.Definition
		}
	}
	return nil
}

// CRD checks objects in the API server's place. It is safe for concurrent use.
type CRD struct {
	Definition *apiextensionsv1.CustomResourceDefinition
	// admissions keeps the converter and each version's crdschema.Admission, which are costly to make.
	admissions sync.Map
}

// Converted returns an object in a version of the CRD, if Segue converts that. Otherwise it
// returns the object as it is.
func (c *CRD) Converted(object *kube.Object, version string) *kube.Object {
	converter, _ := once(&c.admissions, converterKey{}, func() (*conversion.Converter, error) { return conversion.New(c.Definition) })
	if converter == nil {
		return object // a bad rule is reported with the Composition
	}
	result, err := converter.Convert(object.Object, version)
	if err != nil {
		return object
	}
	return &kube.Object{Unstructured: &unstructured.Unstructured{Object: result.Object}, Managers: object.Managers}
}

type converterKey struct{}

// Admit returns an object as it would read at a version of the CRD. The error says why the
// server would refuse to store it. The object is never nil.
func (c *CRD) Admit(object *kube.Object, version string) (*kube.Object, error) {
	admission, err := once(&c.admissions, version, func() (*crdschema.Admission, error) { return crdschema.NewAdmission(c.Definition, version) })
	if err != nil {
		return object, err
	}
	object = c.Converted(object, version)
	admitted := &kube.Object{Unstructured: object.DeepCopy(), Managers: object.Managers}
	admitted.SetAPIVersion(c.Definition.Spec.Group + "/" + version)
	unknown, invalid := admission.Admit(admitted.Object)
	if object.Object["status"] != nil {
		admitted.Object["status"] = object.Object["status"]
	}
	switch {
	case len(unknown) > 0:
		return admitted, fmt.Errorf("%s is not in the schema of the CRD %s", unknown[0], c.Definition.Name)
	case len(invalid) > 0:
		// The errors come in map order, and the message must not vary.
		return admitted, slices.MinFunc(invalid, func(a, b *field.Error) int { return cmp.Compare(a.Error(), b.Error()) })
	}
	return admitted, nil
}
