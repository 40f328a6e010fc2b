package helm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	valuesutil "helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/expanders/helm/internal/bundle"
	"github.com/segue-project/segue/expanders/helm/internal/objects"
	"github.com/segue-project/segue/expanders/helm/internal/render"
	"github.com/segue-project/segue/expanders/helm/internal/valueschema"
	"github.com/segue-project/segue/internal/cause"
	"github.com/segue-project/segue/internal/fieldpath"
	"github.com/segue-project/segue/internal/helmrelease"
)

type program struct {
	mapping *mapping
	rules   []objects.Rule
	about   expanders.Description

	chart     *chart.Chart
	templates *render.Templates
	schemas   valueschema.Schemas
	crds      map[*common.File][]sharedObject

	release *helmrelease.Chart
	// digest identifies the chart.
	digest     string
	hookEvents []string
	// ownActions holds the {{ }} actions in the chart's and the stage's own values and files. Text
	// with any other action may come from a facade. It is nil unless lookup is on.
	ownActions render.Actions
}

// prepare does all the work on a chart that no facade affects.
func (p *program) prepare(ctx context.Context, loaded *chart.Chart, strict bool) (err error) {
	p.chart = loaded
	p.templates, err = render.Prepare(ctx, loaded, strict)
	if err != nil {
		return err
	}
	p.schemas, err = valueschema.Compile(loaded)
	if err != nil {
		return err
	}
	p.crds, err = prepareCRDs(loaded, p.rules)
	return err
}

func (p *program) Describe() expanders.Description { return p.about }

func (p *program) Evaluate(ctx context.Context, input expanders.Input) (expanders.Result, error) {
	r, err := p.mapping.release(ctx, input, p.chart.Values)
	result := expanders.Result{Secrets: r.passwords}
	if err == nil {
		p.setRevision(ctx, &r)
		result.Manifests, err = p.render(ctx, r, input)
	}
	if _, placed := errors.AsType[*expanders.Error](err); err != nil && !placed {
		details := render.DetailsOf(err)
		inChart := details.Operands
		if inChart != nil {
			details.Operands = func() []fieldpath.Path { return p.mapping.inputPaths(inChart()) }
		}
		err = &cause.Error{Public: expanders.Error{Message: err.Error()}, Details: details, Err: err}
	}
	return result, cause.Publish(ctx, err)
}

// render takes the steps of helm template.
func (p *program) render(ctx context.Context, r release, input expanders.Input) ([]byte, error) {
	enabled := bundle.Clone(p.chart)
	if err := chartutil.ProcessDependencies(enabled, r.values); err != nil {
		return nil, mergeError(err)
	}
	// This call copies the values. Its schema validation is skipped, because it would follow
	// references to files and servers.
	top, err := valuesutil.ToRenderValuesWithSchemaValidation(enabled, r.values, r.ReleaseOptions, nil, true)
	if err != nil {
		return nil, mergeError(err)
	}
	values, _ := top["Values"].(common.Values)
	if err := p.schemas.Validate(enabled, values); err != nil {
		return nil, err
	}

	capable, failure, err := discover(ctx, input.Cluster)
	if err != nil {
		return nil, err
	}
	if need, have := enabled.Metadata.KubeVersion, capable.KubeVersion; need != "" && !chartutil.IsCompatibleRange(need, have.String()) {
		return nil, fmt.Errorf("the chart %s needs the kubeVersion %s, but the cluster has %s", enabled.Name(), need, have.Version)
	}
	top["Capabilities"] = capable
	files, err := p.templates.Render(ctx, enabled, top, p.lookupFor(ctx, r, input.Reader))
	if err = cmp.Or(failure(), err); err != nil {
		return nil, err
	}
	return p.manifests(ctx, enabled, files, r)
}

// mergeError rewords the error from merging values. Helm's own message prints the value, which
// may be secret.
func mergeError(err error) error {
	if rest, found := strings.CutPrefix(err.Error(), "type mismatch on "); found {
		name, _, _ := strings.Cut(rest, ":")
		return fmt.Errorf("the values of the subchart %s must be a map", name)
	}
	return fmt.Errorf("merging the values: %w", err)
}
