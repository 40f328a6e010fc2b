package diff

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/cli/diff/report"
	"github.com/segue-project/segue/composition/internal/compat"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/health"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/target/dryrun"
)

// staleRetries is how often a run is repeated because the cluster changes under it.
const staleRetries = 4

// run is one dry run of one facade's stages. It is the pipeline's Target and Simulator: it
// wraps the dry-run target, and records what that would do.
type run struct {
	*dryrun.Target

	differ *Differ
	input  *facadeInput
	// original and variation are set in a probe. They are the run that the probe repeats,
	// and what it does to the values that cannot be known.
	original  *run
	variation variation

	// stages is in the order of the program.
	stages  []*stageRun
	effects effects
	changes []*change
	nested  []*finding
	waits   []report.Remark
	result  pipeline.Result
	// givers holds the facade from which each object would be taken.
	givers map[kube.Ref]giver
	// deletesFacade says that the run deletes a nested facade.
	deletesFacade bool
	// outputsKnown says that the result's outputs are those that a real run would give.
	outputsKnown bool
	// err ends the command.
	err error
}

// runToEnd runs a facade's stages. It starts again where the controller would: after a stale
// read, and when a stage that stopped has applied a CRD that its other objects may need.
func (d *Differ) runToEnd(ctx context.Context, input *facadeInput) (*run, error) {
	crds := maps.Clone(d.crds)
	var related map[kube.Ref]*effect
	if input.parent != nil {
		crds = maps.Clone(input.parent.CRDs)
		related = input.parent.effects.all()
	}
	for retries := 0; ; {
		knownCRDs := len(crds)
		r := d.newRun(input, crds)
		r.Uncached = retries > 0
		r.recordRelated(related)
		if err := r.execute(ctx); err != nil {
			return nil, err
		}
		stale := staleProblem(r.result)
		switch {
		case stale != nil && retries == staleRetries:
			return nil, fmt.Errorf("%s keeps changing, so try again later: %s", input.facade.Ref(), input.secrets.Text(stale.Error()))
		case stale != nil:
			retries++
		case r.result.Blocker() == nil || len(crds) == knownCRDs:
			return r, nil
		}
	}
}

// staleProblem sums up the problems of the first stage that is to be tried again at once.
func staleProblem(result pipeline.Result) *diag.Diagnostic {
	for _, stage := range result.Stages {
		if stage.Requeue.Soon {
			return diag.Summarize(stage.Problems)
		}
	}
	return nil
}

func (d *Differ) newRun(input *facadeInput, crds dryrun.CRDs) *run {
	r := &run{differ: d, input: input, givers: map[kube.Ref]giver{}, effects: effects{own: map[kube.Ref]*effect{}, related: map[kube.Ref]*effect{}}}
	r.Target = &dryrun.Target{Snapshot: d.cluster, CRDs: crds, Overlay: map[kube.Ref]*kube.Object{}, Input: r.editedInput}
	for _, stage := range input.compiled.program.Stages {
		r.stages = append(r.stages, &stageRun{Stage: stage})
	}
	return r
}

// editedInput returns the facade, or an object of the files that plays a part, or nil.
func (r *run) editedInput(ref kube.Ref) *kube.Object {
	if ref == r.input.facade.Ref() {
		return r.input.facade
	}
	if e, ok := r.differ.edits[ref]; ok && e.used.Load() {
		return e.after
	}
	return nil
}

// stage returns nil for a stage that the program does not have.
func (r *run) stage(name string) *stageRun {
	i := slices.IndexFunc(r.stages, func(stage *stageRun) bool { return stage.Name == name })
	if i < 0 {
		return nil
	}
	return r.stages[i]
}

func (r *run) isProbe() bool { return r.original != nil }

// execute takes the facade through the pipeline.
func (r *run) execute(ctx context.Context) error {
	if err := r.openInventory(ctx); err != nil {
		return err
	}
	compiled := r.input.compiled
	input := pipeline.Input{Facade: r.input.facade, Context: r.input.context, Inventory: r.Set.Inventory, Simulator: r}
	if !r.isProbe() {
		input.CheckOutput = r.checkOutput
	} else if r.input.job.live == nil {
		input.Facade = r.variation.of(&effect{live: input.Facade, created: true})
	}
	if compiled.missingField != "" {
		input.Approval = pipeline.RefuseChanges(compiled.revision.Name, compiled.missingField, r.Set)
	}
	r.result = pipeline.Run(ctx, compiled.program, r, input)
	for _, result := range r.result.Stages {
		r.stage(result.Name).result = result
	}
	if err := cmp.Or(context.Cause(ctx), r.err); err != nil {
		return err
	}
	return r.releaseUnrendered(ctx)
}

// releaseUnrendered reports the children that a take-over from kro would leave in place.
func (r *run) releaseUnrendered(ctx context.Context) error {
	live := r.input.job.live
	if r.isProbe() || r.result.Blocker() != nil || !compat.ComesFromKro(r.Set.Operation, live) {
		return nil //nolint:nilerr // The finding reports what blocks the run.
	}
	children, err := compat.KroChildren(ctx, r.Set, live)
	for _, child := range children {
		if r.Set.Inventory.Entry(child.Ref()).Stage == "" {
			r.addChange(child.Ref(), "", report.Release).Note = "kro made it, and no stage renders it as a child"
		}
	}
	return err
}

// openInventory gives the target the inventory that the controller would start with.
func (r *run) openInventory(ctx context.Context) error {
	in := r.input
	facade := in.facade
	if in.job.live == nil {
		// A facade that does not exist yet has lost no Plan, whatever finalizers its file has.
		facade = kube.NewObject(facade.DeepCopy().Object)
		facade.SetFinalizers(nil)
	}
	inventory, err := plan.InventoryFor(facade, in.kind, in.stored, func(reference v1alpha1.FacadeReference, names []string) (*plan.Inventory, error) {
		return apply.Rebuild(ctx, r.Snapshot.Client(), reference, names, apply.FromBackup(in.job.live))
	})
	if err != nil {
		return err
	}
	c := in.job.composition
	inventory.SetDeletionConfig(plan.DeletionConfigOf(c.Name, c.Spec.Operation, facade.GetNamespace()))
	r.Open(inventory, c.Spec.Operation, in.compiled.revision.Spec.OwnerReferences)
	r.Set.Givers = r
	return compat.TakeOver(ctx, r.Set, in.stored, slices.Contains(facade.GetFinalizers(), v1alpha1.Finalizer))
}

// Health implements pipeline.Simulator. An object that changes is taken to become healthy.
// So is one that is not healthy now, or the diff of an edit would end at its stage.
func (r *run) Health(object *manifest.Object, verdict health.Verdict) health.Verdict {
	e := r.effects.own[object.Ref]
	ready := health.Verdict{State: health.Ready}
	switch {
	case r.isProbe():
		return ready
	case e.nested != nil && e.nested.FailsNewly():
		return health.Verdict{State: health.Failed, Message: e.nested.Failure.String()}
	case e.changed, verdict.State == health.Ready:
		return ready
	case !r.changesAnything():
		return verdict
	}
	e.statusPending = true
	e.fieldsPending = true
	e.stage.unhealthy = append(e.stage.unhealthy, object.String()+" is not healthy now, which holds up the stage's prunes and the stages that depend on it: "+verdict.Message)
	return ready
}

// changesAnything says whether the run has differed so far from what the controller last did.
func (r *run) changesAnything() bool {
	return r.input.moved || r.effects.any(func(e *effect) bool { return e.changed })
}

// wait reports something that would hold the changes up.
func (r *run) wait(stage, message string) {
	r.waits = append(r.waits, report.Remark{Stage: stage, Message: message})
}

func (r *run) addChange(ref kube.Ref, stage string, action report.Action) *change {
	c := &change{Change: report.Change{Ref: report.Ref(ref), Stage: stage, Action: action}}
	r.changes = append(r.changes, c)
	return c
}
