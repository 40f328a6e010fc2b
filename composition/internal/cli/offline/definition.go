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
	unknown := &kube.UnknownKindError{Kind: runtimeschema.GroupVersionKind{Group: d.CRD.Spec.Group, Version: version, Kind: d.CRD.Spec.Names.Kind}}
	for _, kind := range crdschema.KindsOf(d.CRD) {
		if version == "" || version == kind.Version {
			return kind, nil
		}
		unknown.Served = append(unknown.Served, kind.Version)
	}
	return kube.Kind{}, unknown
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
	// field is the path of the cause, as the server's libraries write it.
	field, message string
}

// judge turns an object into what the API server would store. Like kubectl and
// server-side apply, it refuses unknown fields.
func (d *Definition) judge(object *unstructured.Unstructured) []refusal {
	version := object.GroupVersionKind().Version
	admission, err := d.Admission(version)
	if err != nil {
		return []refusal{{message: err.Error()}}
	}
	before := runtime.DeepCopyJSON(object.Object)
	unknown, faults := admission.Admit(object.Object)
	var refusals []refusal
	for _, name := range unknown {
		refusals = append(refusals, refusal{name, d.unknownField(version, before, name)})
	}
	for _, fault := range faults {
		refusals = append(refusals, refusal{fault.Field, describeFault(fault)})
	}
	return refusals
}

// describeFault leaves out what the server's libraries print for want of a value.
func describeFault(fault *field.Error) string {
	switch fault.BadValue.(type) {
	case nil, map[string]any, []any:
		fault.BadValue = field.OmitValueType{}
	}
	return strings.TrimPrefix(fault.Error(), "<nil>: ")
}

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
	if err := root.Check(steps...); err != nil {
		return strings.Replace(err.Error(), "(the facade has ", "(the object has ", 1)
	}
	return name + " is not in the schema"
}

// admit returns a document's object as the API server would store it.
func (d *Definition) admit(document files.Document, namespace string) (*unstructured.Unstructured, diag.List) {
	object := document.Object.DeepCopy()
	if object.SetNamespace(cmp.Or(object.GetNamespace(), namespace)); d.CRD.Spec.Scope == apiextensionsv1.ClusterScoped {
		object.SetNamespace("")
	}
	var problems diag.List
	for _, refused := range d.judge(object) {
		source := document.Source.At(pathIn(document.Object.Object, refused.field))
		problems = append(problems, faultAt(source, "%s: %s", title(object), refused.message))
	}
	return object, problems
}

func title(object *unstructured.Unstructured) string {
	return strings.TrimSpace(object.GetKind() + " " + object.GetName())
}
