package offline

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/config"
	"github.com/segue-project/segue/internal/facadeschema"
)

// Definition is a CRD that no server has, and the object in the files that makes it, if any.
type Definition struct {
	CRD    *apiextensionsv1.CustomResourceDefinition
	source files.Source
	// admissions maps a version to its *crdschema.Admission, which is costly to make.
	admissions sync.Map
}

// definedKind finds spec.names.kind in the text of one of Segue's own CRDs.
var definedKind = regexp.MustCompile(`(?m)^    kind: (\w+)`)

// ownDefinitions holds Segue's CRDs by kind. Each is parsed only when it is needed,
// since all of them would take as long as the rest of a render.
var ownDefinitions = sync.OnceValue(func() map[string]func() *Definition {
	texts, _ := config.CRDs() // they are built in, and a test reads each
	all := map[string]func() *Definition{}
	for _, text := range texts {
		all[string(definedKind.FindSubmatch(text)[1])] = sync.OnceValue(func() *Definition {
			d := &Definition{}
			_ = yaml.Unmarshal(text, &d.CRD)
			return d
		})
	}
	return all
})

func decodeCRD(content map[string]any) (*apiextensionsv1.CustomResourceDefinition, error) {
	if content["apiVersion"] != kube.CRDs.GroupVersion().String() {
		return nil, fmt.Errorf("a CRD's apiVersion is %s", kube.CRDs.GroupVersion())
	}
	crd := &apiextensionsv1.CustomResourceDefinition{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(content, crd); err != nil {
		return nil, err
	}
	if crd.Spec.Group == "" || crd.Spec.Names.Kind == "" || len(crd.Spec.Versions) == 0 {
		return nil, errors.New("a CRD needs spec.group, spec.names.kind and spec.versions")
	}
	return crd, nil
}

// kind returns the kind at a version, or with "" at the one that Segue reads.
func (d *Definition) kind(version string) (kube.Kind, error) {
	gvk := runtimeschema.GroupVersionKind{Group: d.CRD.Spec.Group, Version: version, Kind: d.CRD.Spec.Names.Kind}
	return kube.FindServed(crdschema.KindsOf(d.CRD), gvk)
}

// Admission returns what admits the objects of a version. It is safe for concurrent use.
func (d *Definition) Admission(version string) (*crdschema.Admission, error) {
	cached, ok := d.admissions.Load(version)
	if !ok {
		admission, err := crdschema.NewAdmission(d.CRD, version)
		if err != nil {
			return nil, err
		}
		cached, _ = d.admissions.LoadOrStore(version, admission)
	}
	return cached.(*crdschema.Admission), nil
}

// refusal is one reason for which the API server would refuse an object.
type refusal struct {
	// code is ObjectRefused or UnknownField.
	code diag.Code
	// field is the path of the cause, as the server's libraries write it.
	field   string
	message string
}

// admitInPlace turns an object into what the API server would store, and lists why the server
// would refuse it. Like kubectl and server-side apply, it refuses unknown fields.
func (d *Definition) admitInPlace(object *unstructured.Unstructured) []refusal {
	version := object.GroupVersionKind().Version
	admission, err := d.Admission(version)
	if err != nil {
		return []refusal{{code: diag.ObjectRefused, message: err.Error()}}
	}
	before := runtime.DeepCopyJSON(object.Object)
	unknown, invalid := admission.Admit(object.Object)
	var refusals []refusal
	for _, name := range unknown {
		refusals = append(refusals, refusal{diag.UnknownField, name, d.unknownField(version, before, name)})
	}
	for _, err := range invalid {
		refusals = append(refusals, refusal{diag.ObjectRefused, err.Field, describeFieldError(err)})
	}
	return refusals
}

// describeFieldError returns the message of an error from the server's libraries, without the
// placeholders that they print for an absent path or value, and without a whole map or list.
func describeFieldError(err *field.Error) string {
	switch err.BadValue.(type) {
	case nil, map[string]any, []any:
		err.BadValue = field.OmitValueType{}
	}
	return strings.TrimPrefix(err.Error(), "<nil>: ")
}

// unknownField returns the message for a field that the schema does not have, with a hint.
func (d *Definition) unknownField(version string, object map[string]any, name string) string {
	var steps []facadeschema.Step
	for _, step := range pathIn(object, name) {
		if step.InList {
			steps = append(steps, facadeschema.Item())
		} else {
			steps = append(steps, facadeschema.Key(step.Key))
		}
	}
	root, _ := facadeschema.Parse(crdschema.OpenAPI(d.CRD, version)) // without it there is no hint
	if err := root.Called("the object").Check(steps...); err != nil {
		return err.Error()
	}
	return name + " is not in the schema"
}

// admit returns a document's object as the API server would store it.
func (d *Definition) admit(document files.Document, namespace string) (*unstructured.Unstructured, diag.List) {
	object := document.Object.DeepCopy()
	object.SetNamespace(cmp.Or(object.GetNamespace(), namespace))
	if d.CRD.Spec.Scope == apiextensionsv1.ClusterScoped {
		object.SetNamespace("")
	}
	var problems diag.List
	for _, refused := range d.admitInPlace(object) {
		source := document.Source.At(pathIn(document.Object.Object, refused.field))
		problems = append(problems, errorAt(refused.code, source, "%s: %s", title(object), refused.message))
	}
	return object, problems
}

func title(object *unstructured.Unstructured) string {
	return strings.TrimSpace(object.GetKind() + " " + object.GetName())
}
