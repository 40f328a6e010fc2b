package compiler

import (
	"context"
	"errors"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/revision"
)

// APIOf returns the facade kind of the CRD with a name, in the version that Segue reads.
// crd is nil if it is missing or cannot be made. The API then has no schema.
func APIOf(name string, crd *apiextensionsv1.CustomResourceDefinition) API {
	var api API
	api.Resource, _, _ = strings.Cut(name, ".")
	if crd != nil {
		version, _ := crdschema.ReadVersion(crd)
		api.Schema = crdschema.OpenAPI(crd, version.Name)
		api.ClusterScoped = crd.Spec.Scope == apiextensionsv1.ClusterScoped
	}
	return api
}

// Candidate is a Composition's spec, compiled, with the revision that would store it.
type Candidate struct {
	// Revision has a name and a spec, and no rollout state.
	Revision *v1alpha1.CompositionRevision
	// Program is nil if the spec does not compile.
	Program *Program
	// Validation is what Compile has found. Review adds the rest.
	Validation Validation

	unknownNames diag.List
}

// NewCandidate compiles the definition of a Composition that is to serve a CRD. If the
// catalog has a revision of the same spec, the stages fetch what they fetched for that one.
//
// Unless its Validation asks for a retry, a Candidate may be kept for as long as the CRD's
// name and the definition's Digest stay the same.
func NewCandidate(ctx context.Context, composition, crd string, definition *Definition, catalog *revision.Catalog) Candidate {
	spec := v1alpha1.CompositionRevisionSpec{Composition: composition, CRD: crd, Content: definition.Spec.Content, Resolved: definition.Resolved(nil)}
	like := catalog.Like(spec)
	if like != nil {
		definition.Pin(like.Spec.Resolved)
	}
	program, validation := Compile(ctx, definition)
	spec.Resolved = definition.Resolved(program)
	candidate := Candidate{
		Revision: &v1alpha1.CompositionRevision{ObjectMeta: metav1.ObjectMeta{Name: revision.Name(spec)}, Spec: spec},
		Program:  program, Validation: validation,
	}
	if program != nil {
		candidate.unknownNames = program.UnknownNames()
	}
	return candidate
}

// UnknownNames is Program.UnknownNames, with only warnings if the catalog has the candidate's
// revision. Facades may run that already, so neither an upgrade of Segue nor an undo is to be
// refused for it.
func (c Candidate) UnknownNames(catalog *revision.Catalog) diag.List {
	problems := slices.Clone(c.unknownNames)
	if len(problems) == 0 || catalog.Get(c.Revision.Name) == nil {
		return problems
	}
	for i := range problems {
		problems[i].Severity = diag.Warning
		problems[i].Reason = v1alpha1.ReasonValidationWarning
	}
	return problems
}

// Review returns all that the Composition's status is to say of the candidate.
func (c Candidate) Review(catalog *revision.Catalog, custom CustomVersions) Validation {
	if c.Program == nil {
		return c.Validation
	}
	found := slices.Concat(c.UnknownNames(catalog), MisspeltRules(c.Revision.Spec.Readiness, custom))
	return c.Validation.with(found, c.Revision.Spec.Content)
}

// Check says why the candidate cannot become a revision of a catalog, or returns nil.
func (c Candidate) Check(catalog *revision.Catalog) *diag.Diagnostic {
	failures := slices.Concat(c.Validation.Errors(), messages(c.UnknownNames(catalog), diag.Error))
	if len(failures) > 0 {
		return diag.Terminal(diag.SpecDoesNotCompile, v1alpha1.ReasonValidationFailed, errors.New(strings.Join(failures, "; ")))
	}
	if err := catalog.CheckVersion(c.Revision.Name, c.Revision.Spec.Version); err != nil {
		return diag.Terminal(diag.VersionReused, v1alpha1.ReasonVersionReused, err)
	}
	return nil
}
