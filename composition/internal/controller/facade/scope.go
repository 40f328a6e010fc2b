package facade

import (
	"context"
	"errors"
	"slices"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/controller/queue"
	"github.com/segue-project/segue/composition/internal/controller/registry"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/family"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/redact"
	"github.com/segue-project/segue/composition/internal/requeue"
	"github.com/segue-project/segue/composition/internal/shard"
)

// Scope is what one reconcile knows of a facade. Each write puts its reply here.
type Scope struct {
	Request queue.Request
	// Served is nil if no Composition serves the kind.
	Served *registry.Served
	// Kind is the zero Kind if the cluster does not serve it.
	Kind kube.Kind
	// Either the Facade or its Plan may be nil.
	Facade *kube.Object
	Plan   *v1alpha1.Plan

	// resource is the kind's plural. A Plan tells it even if the cluster does not serve the kind.
	resource string
	// inventory is the Plan as it is to be stored. It is nil until it has been opened.
	inventory *plan.Inventory
	// family is set once the inventory is open.
	family *family.Family
	// remembered says that the facade's relatives may rely on this reconcile: its Plan is stored, and
	// what it has read is known.
	remembered bool
	// uncached says that the Facade was read from the server, and has no place in the cache.
	uncached bool
	// left says that the facade is gone, or is now another shard's.
	left bool

	// The steps leave these for the exit. outcome is nil if they have nothing to report.
	outcome *outcome
	events  []announcement
	secrets *redact.Secrets
}

// RunsStages says whether the facade exists, is not being deleted, and has a Composition
// with a revision.
func (s *Scope) RunsStages() bool {
	return s.Facade != nil && !s.Facade.Deleting() && s.Served != nil && s.Served.Catalog.Current() != nil
}

// KindExists says whether the cluster serves the facade's kind.
func (s *Scope) KindExists() bool { return s.Kind.Resource != "" }

func (s *Scope) crdName() string { return s.Kind.Resource + "." + s.Kind.Group }

func (s *Scope) hasFinalizer() bool {
	return slices.Contains(s.Facade.GetFinalizers(), v1alpha1.Finalizer)
}

// context returns the Context of the facade's namespace, or nil.
func (s *Scope) context(ctx context.Context) (*kube.Object, error) {
	if s.Request.Ref.Namespace == "" {
		return nil, nil
	}
	return s.Request.Reader.GetCached(ctx, kube.Contexts, s.Request.Ref.Namespace, pipeline.ContextName)
}

// isHeldBy says whether a shard may write for the facade. The Plan's label decides that, if
// there is a Plan.
func (s *Scope) isHeldBy(name shard.Name) bool {
	if s.Plan != nil {
		return shard.Of(s.Plan) == name
	}
	return s.Facade != nil && shard.Of(s.Facade) == name
}

// stop ends a reconcile in which a request has failed before any stage was taken.
func (s *Scope) stop(reason string, err error) (requeue.Requeue, error) {
	if errors.Is(err, ErrOtherShard) {
		return requeue.Requeue{}, err
	}
	s.outcome = new(stopped(diag.ForRequest(reason, err)))
	return requeue.Requeue{}, nil
}
