package composition

import (
	"errors"
	"time"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/controller/crds"
	"github.com/segue-project/segue/composition/internal/controller/library"
	"github.com/segue-project/segue/composition/internal/controller/queue"
	"github.com/segue-project/segue/composition/internal/controller/registry"
	"github.com/segue-project/segue/composition/internal/controller/rollout"
	"github.com/segue-project/segue/composition/internal/controller/store"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/requeue"
	"github.com/segue-project/segue/composition/internal/revision"
	waves "github.com/segue-project/segue/composition/internal/revision/rollout"
)

// scope is what the steps of one reconcile have found out. Its fields are in the order in
// which the steps set them.
type scope struct {
	request     queue.Request
	library     *library.Library
	memo        *memo
	composition *v1alpha1.Composition

	// problems holds all that is wrong or awaited. The status tells of the first.
	problems []*diag.Diagnostic
	// crdName is the CRD to serve. While an edit to another kind is refused, it is the old one.
	crdName string
	// kindTaken says that another Composition serves the kind.
	kindTaken bool
	// api is the kind that the stages are checked against.
	api compiler.API
	// configurations is a digest of the configuration objects that the spec refers to.
	configurations string
	// validation holds the errors and warnings of the spec.
	validation compiler.Validation
	// kind is nil unless the kind can be served.
	kind *kube.Kind
	// served is nil until the kind has been published.
	served *registry.Served
	// compiled holds the revisions that this reconcile has compiled, or has found compiled.
	compiled map[string]*registry.Compiled
	// members is nil unless the facades have been listed.
	members []rollout.Member
	// rollout is nil unless the spec has a valid one.
	rollout *waves.Result
}

// memo saves a reconcile the work that an earlier one did. Only the reconciles of one
// Composition use it, so it needs no lock.
type memo struct {
	// statusWritten is when this process last wrote the status.
	statusWritten time.Time
	// digest identifies the input from which candidate was compiled.
	digest    string
	candidate compiler.Candidate
	// expanders identifies the candidate's expanders.
	expanders string
	programs  map[string]*registry.Compiled
	// revisionsInvalidated says that a write which failed may have changed a revision.
	revisionsInvalidated bool
	// enqueuedFor is the registry's entry for which the facades were last enqueued.
	enqueuedFor *registry.Served
	// facadesKnownSince is when the facades were first listed.
	facadesKnownSince time.Time
	// facades is how many there were at the last list. A reconcile publishes it before it lists again.
	facades int

	// crdVersion identifies the CRD from which shape was read.
	crdVersion string
	shape      *crdschema.Shape
	migration  crds.Migration
}

// problem returns the one that the status tells of, or nil.
func (s *scope) problem() *diag.Diagnostic {
	if len(s.problems) == 0 {
		return nil
	}
	return s.problems[0]
}

// addProblem does nothing for nil.
func (s *scope) addProblem(problem *diag.Diagnostic) {
	if problem != nil {
		s.problems = append(s.problems, problem)
	}
}

// reportReadError makes a problem of a read that failed, so that the reconcile goes on and
// reports it. It returns the error only if that is a stale read.
func (s *scope) reportReadError(err error) error {
	if err == nil || errors.Is(err, kube.ErrStale) {
		return err
	}
	s.addFailedRequest(v1alpha1.ReasonMissingFacadeCRD, err)
	return nil
}

func (s *scope) addFailedRequest(reason string, err error) {
	problem := diag.ForRequest(reason, err)
	problem.Requeue = requeue.ForError(err)
	s.addProblem(problem)
}

// catalog returns the Composition's revisions as the cache has them now.
func (s *scope) catalog(cache *store.Revisions) *revision.Catalog {
	return revision.NewCatalog(s.composition, s.crdName, cache.List())
}
