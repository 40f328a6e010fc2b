// Package helm is the expander for Helm charts, inline or fetched.
//
// It renders as helm template does, with Helm's own engine, and keeps no release.
// Segue's controller runs the hooks, and says whether a render is for an upgrade.
// Only Compile uses the network. An evaluation works on its own copy of the chart
// and of the values, since Helm and the chart's templates change both.
package helm

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/expanders/helm/internal/fetch"
	"github.com/segue-project/segue/expanders/helm/internal/objects"
	"github.com/segue-project/segue/expanders/helm/internal/render"
	"github.com/segue-project/segue/internal/cause"
	"github.com/segue-project/segue/internal/fieldpath"
	"github.com/segue-project/segue/internal/fieldpath/specdoc"
)

// New returns the helm expander, with its own cache of fetched charts.
func New() expanders.Expander { return expander{fetcher: fetch.New()} }

type expander struct {
	fetcher *fetch.Fetcher
}

// configuration is a stage's configuration, decoded.
type configuration struct {
	expanders.Config

	spec     v1alpha1.HelmConfigurationSpec
	document *specdoc.Document
}

func field(name string) fieldpath.Path { return fieldpath.Path{{Key: name}} }

func (e expander) Compile(ctx context.Context, config expanders.Config) (_ expanders.Program, err error) {
	defer func() { err = cause.Publish(ctx, err) }()
	c := &configuration{Config: config}
	c.document, err = specdoc.Decode(config, "HelmConfiguration", &c.spec)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(c.checkOrigin(), c.checkPolicies()); err != nil {
		return nil, err
	}
	p := &program{}
	p.mapping, err = compileMapping(c)
	if err != nil {
		return nil, err
	}
	p.rules, err = c.rules()
	if err != nil {
		return nil, err
	}

	var loaded *chart.Chart
	var pin string
	if c.spec.Source == nil {
		loaded, err = c.inlineChart()
	} else {
		loaded, pin, err = c.fetchChart(ctx, e.fetcher)
	}
	if err != nil {
		return nil, err
	}
	if err := p.prepare(ctx, loaded, config.Strict); err != nil {
		// The error is temporary for a fetched chart, which can be fixed at its source without
		// a change to the stage.
		return nil, &cause.Error{Public: expanders.Error{Message: err.Error(), Temporary: c.spec.Source != nil}, Details: render.DetailsOf(err)}
	}
	p.describeRelease(c.spec, pin)
	p.about, err = p.describe(ctx, config, pin)
	if err != nil {
		return nil, err
	}
	return p, nil
}

func (c *configuration) checkOrigin() error {
	spec := c.spec
	switch {
	case spec.Source == nil && spec.Chart == nil:
		return c.document.Errorf(nil, "there is no chart: name one in source, or write one with chart and templates")
	case spec.Source != nil && spec.Source.Path != "":
		return c.document.Errorf(field("source").Key("path"), "a cluster cannot read files: apply the output of segue bundle -f FILE")
	case spec.Source != nil && (spec.Chart != nil || spec.DefaultValues != nil || len(spec.Templates)+len(spec.CRDs)+len(spec.Files) > 0):
		return c.document.Errorf(field("source"), "a fetched chart cannot have chart, defaultValues, templates, crds or files: set its values in values")
	}
	return nil
}

func (c *configuration) rules() ([]objects.Rule, error) {
	var rules []objects.Rule
	for i, rule := range c.spec.Annotate {
		at := field("annotate").Index(i)
		if rule.Kind == "" || len(rule.Annotations) == 0 {
			return nil, c.document.Errorf(at, "a rule needs a kind and annotations")
		}
		if strings.Contains(rule.Name, "${") {
			return nil, c.document.Errorf(at.Key("name"), "this name cannot hold ${...}: write * for the part that varies")
		}
		for _, key := range slices.Sorted(maps.Keys(rule.Annotations)) {
			if problems := validation.IsQualifiedName(key); len(problems) > 0 {
				return nil, c.document.Errorf(at.Key("annotations").Key(key), "not a valid key: %s", problems[0])
			}
		}
		rules = append(rules, objects.NewRule(rule.Kind, rule.Name, rule.Annotations))
	}
	return rules, nil
}
