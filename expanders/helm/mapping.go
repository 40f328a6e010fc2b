package helm

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"helm.sh/helm/v4/pkg/chart/common"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/cause"
	"github.com/segue-project/segue/internal/expr"
	"github.com/segue-project/segue/internal/fieldpath"
	"github.com/segue-project/segue/internal/fieldpath/specdoc"
)

// takenOverRelease is the name that KCC Compositions gave to every release.
const takenOverRelease = "unknown"

// mapping derives a chart's values and release from a stage's input.
type mapping struct {
	plural   string
	document *specdoc.Document
	// template evaluates to a map with whichever of values, releaseName and releaseNamespace
	// the configuration sets, so a path in it is also a path in the spec.
	template  *expr.Template
	hasValues bool
}

// release is what one evaluation gives to the chart.
type release struct {
	common.ReleaseOptions

	// values may be the input itself, and must not be changed.
	values map[string]any
	// namespaceSet says that the configuration sets releaseNamespace.
	namespaceSet bool
	// passwords were generated for the values.
	passwords []string
}

func compileMapping(c *configuration) (*mapping, error) {
	m := &mapping{plural: c.Resource, document: c.document, hasValues: c.spec.Values != nil}
	fields := map[string]any{}
	if m.hasValues {
		var values map[string]any
		if json.Unmarshal(c.spec.Values.Raw, &values) != nil {
			return nil, c.document.Errorf(field("values"), "expected a map of the chart's values")
		}
		fields["values"] = values
	}
	if c.spec.ReleaseName != "" {
		fields["releaseName"] = c.spec.ReleaseName
	}
	if c.spec.ReleaseNamespace != "" {
		fields["releaseNamespace"] = c.spec.ReleaseNamespace
	}
	env, err := expr.StageEnv(c.Resource, c.Variables...)
	if err != nil {
		return nil, err
	}
	m.template, err = env.WithPasswords().Template(fields)
	if err != nil {
		return nil, m.withPosition(err)
	}
	return m, nil
}

// release returns the release and values for an input. defaults are the chart's own values. If
// there is an error, only the passwords are valid.
func (m *mapping) release(ctx context.Context, input expanders.Input, defaults map[string]any) (release, error) {
	vars := expr.StageVars(m.plural, input)
	passwords := expr.Passwords(vars)
	mapped, _, err := m.template.Eval(ctx, vars)
	r := release{passwords: passwords.Made()}
	if err != nil {
		return r, m.withPosition(err)
	}
	fields, _ := mapped.(map[string]any)
	facade := unstructured.Unstructured{Object: input.Facade}
	r.ReleaseOptions = common.ReleaseOptions{
		Name:      facade.GetName(),
		Namespace: cmp.Or(facade.GetNamespace(), "default"),
		Revision:  1,
		IsInstall: true,
	}
	if input.TakenOver {
		r.Name = takenOverRelease
	}
	if name, found := fields["releaseName"]; found {
		r.Name, _ = name.(string)
		if chartutil.ValidateReleaseName(r.Name) != nil {
			return r, m.document.Errorf(field("releaseName"), "%#v is not a release name: use up to 53 lower-case letters, digits, '-' and '.'", name)
		}
	}
	if namespace, found := fields["releaseNamespace"]; found {
		r.Namespace, r.namespaceSet = namespace.(string)
		if len(validation.IsDNS1123Label(r.Namespace)) > 0 {
			return r, m.document.Errorf(field("releaseNamespace"), "%#v is not a namespace: use up to 63 lower-case letters, digits and '-'", namespace)
		}
	}
	r.values, _ = fields["values"].(map[string]any)
	if !m.hasValues {
		r.values = m.inputValues(input, defaults)
	}
	return r, nil
}

// inputValues returns the chart's values if the configuration maps none: the stage's whole input.
func (m *mapping) inputValues(input expanders.Input, defaults map[string]any) map[string]any {
	spec, _ := input.Context["spec"].(map[string]any)
	values := map[string]any{}
	if m.plural != "" {
		values[m.plural] = input.Facade
	}
	values["facade"] = input.Facade
	values["context"] = orEmpty(spec)
	values["fetched"] = orEmpty(input.Values)
	if input.Variables != nil {
		values["variables"] = input.Variables
	}
	// A chart written for KCC Compositions may have its own value named stages, which is left
	// alone.
	if _, taken := defaults["stages"]; !taken && m.plural != "stages" {
		values["stages"] = orEmpty(input.Stages)
	}
	return values
}

// inputPaths turns paths in a chart's data into those of cause.Details.Operands. If expressions
// give the values, any object may be behind a value, so only the part from status on is kept.
func (m *mapping) inputPaths(inChart []fieldpath.Path) []fieldpath.Path {
	variables := map[string]string{"fetched": "values", "stages": "stages"}
	var paths []fieldpath.Path
	for _, path := range inChart {
		status := slices.Index(path, fieldpath.Step{Key: "status"})
		isInput := !m.hasValues && len(path) > 1 && path[0].Key == "Values"
		switch {
		case isInput && variables[path[1].Key] != "":
			paths = append(paths, slices.Concat(fieldpath.Path{{Key: variables[path[1].Key]}}, path[2:]))
		case !isInput && status >= 0:
			paths = append(paths, slices.Concat(fieldpath.Path{{Key: cause.ComputedKey}}, path[status:]))
		}
	}
	return paths
}

// isFacade says whether inputValues puts the facade under a key.
func (m *mapping) isFacade(key string) bool {
	return key == "facade" || key == m.plural && key != "context" && key != "fetched"
}

func orEmpty(values map[string]any) map[string]any {
	if values == nil {
		return map[string]any{}
	}
	return values
}

// withPosition gives an expression's error the line of its field. It returns any other error
// unchanged.
func (m *mapping) withPosition(err error) error {
	inner, ok := errors.AsType[*expr.Error](err)
	if !ok {
		return err
	}
	return new(m.errorAt(inner))
}

func (m *mapping) errorAt(err *expr.Error) cause.Error {
	return cause.Error{
		Public:  expanders.Error{Line: m.document.Line(err.Field), Message: err.Error()},
		Details: cause.Details{Field: err.Field, Missing: cause.Of(err).Missing},
	}
}
