package helm

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/expanders/helm/internal/bundle"
	"github.com/segue-project/segue/expanders/helm/internal/render"
	"github.com/segue-project/segue/internal/helmrelease"
)

var (
	changeEvents = []string{"pre-install", "post-install", "pre-upgrade", "post-upgrade"}
	deleteEvents = []string{"pre-delete", "post-delete"}

	// renderedEvents holds the events whose hooks are in the output.
	renderedEvents = map[v1alpha1.HelmHooks][]string{
		"": changeEvents, v1alpha1.HelmHooksFlatten: changeEvents, v1alpha1.HelmHooksSkip: nil, v1alpha1.HelmHooksRun: slices.Concat(changeEvents, deleteEvents),
	}
)

// checkPolicies checks hooks and crdPolicy, which the API server does not validate in an inline template.
func (c *configuration) checkPolicies() error {
	_, known := renderedEvents[c.spec.Hooks]
	switch {
	case !known:
		return c.document.Errorf(field("hooks"), "%q is not known: write Run, Skip or Flatten", c.spec.Hooks)
	case c.spec.Hooks == v1alpha1.HelmHooksRun && c.spec.Values == nil:
		return c.document.Errorf(field("hooks"), "Run needs values, since a change to those is what runs the hooks: map the chart's values, or write values: {}")
	case !slices.Contains([]v1alpha1.HelmCRDPolicy{"", v1alpha1.HelmCRDsCreate, v1alpha1.HelmCRDsUpdate}, c.spec.CRDPolicy):
		return c.document.Errorf(field("crdPolicy"), "%q is not known: write Create or Update", c.spec.CRDPolicy)
	}
	return nil
}

// describeRelease works out what hooks and lookup need to know of the chart, which must be
// prepared. pin is empty for an inline chart.
func (p *program) describeRelease(spec v1alpha1.HelmConfigurationSpec, pin string) {
	p.hookEvents = renderedEvents[spec.Hooks]
	p.release = &helmrelease.Chart{
		Name: p.chart.Name(), Version: p.chart.Metadata.Version,
		RunsHooks: spec.Hooks == v1alpha1.HelmHooksRun, LooksUp: spec.Lookup, UpdatesCRDs: spec.CRDPolicy == v1alpha1.HelmCRDsUpdate,
	}
	if spec.Hooks == "" {
		p.release.Warnings = p.hookWarnings()
	}
	inline, _ := json.Marshal([]any{spec.Chart, spec.DefaultValues, spec.Templates, spec.CRDs, spec.Files}) // they have been decoded from JSON
	p.digest = cmp.Or(pin, fmt.Sprintf("%x", sha256.Sum256(inline)))
	if !spec.Lookup {
		return
	}
	p.ownActions = render.Actions{}
	for _, c := range bundle.All(p.chart) {
		p.ownActions.Add(c.Values)
		for _, file := range c.Files {
			p.ownActions.Add(string(file.Data))
		}
	}
	var values any
	if spec.Values != nil && json.Unmarshal(spec.Values.Raw, &values) == nil {
		p.ownActions.Add(values)
	}
}

// Chart implements helmrelease.Program.
func (p *program) Chart() *helmrelease.Chart { return p.release }

// mostHookWarnings keeps a large chart from flooding a status.
const mostHookWarnings = 20

var hookAnnotation = regexp.MustCompile(`helm\.sh/hook["']?\s*:\s*["']?([a-z, -]*(?:install|upgrade|delete))`)

// hookWarnings names each template with a hook that Helm would run. It reads their text, so it also
// names those that the values turn off.
func (p *program) hookWarnings() (warnings []string) {
	for _, file := range p.templates.Files {
		for _, match := range hookAnnotation.FindAllStringSubmatch(file.Guarded, -1) {
			fate := "is applied like any other object"
			if !strings.Contains(match[1], "install") && !strings.Contains(match[1], "upgrade") {
				fate = "never runs"
			}
			warnings = append(warnings, fmt.Sprintf("the %s hook in %s %s: set hooks to Run, or to Flatten or Skip if you mean that", match[1], file.Name, fate))
		}
	}
	warnings = slices.Compact(warnings)
	return warnings[:min(len(warnings), mostHookWarnings)]
}

// setRevision sets the release's revision, and so whether it is an install or an upgrade. A stage
// that runs no hooks is always rendered as an install.
func (p *program) setRevision(ctx context.Context, r *release) {
	if p.release.RunsHooks {
		r.Revision = helmrelease.EngineOf(ctx).Revision(helmrelease.Identity{Chart: p.digest, Name: r.Name, Namespace: r.Namespace, Values: r.values, Generated: r.passwords})
		r.IsInstall, r.IsUpgrade = r.Revision == 1, r.Revision > 1
	}
}

// lookupFor returns nil if lookup is to find nothing.
func (p *program) lookupFor(ctx context.Context, r release, reader expanders.Reader) *render.Lookup {
	if !p.release.LooksUp || reader == nil {
		return nil
	}
	lookup := &render.Lookup{Reader: reader, Namespace: r.Namespace}
	if !helmrelease.EngineOf(ctx).TrustsInput {
		lookup.IsForeign = p.ownActions.Lacks
	}
	return lookup
}
