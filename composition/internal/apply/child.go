package apply

import (
	"context"
	"fmt"
	"reflect"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/shard"
)

// child makes the requests that Decide asks for, for one rendered object.
type child struct {
	set     Set
	owner   Owner
	desired Desired
	entry   plan.Entry
	// restoring says that the object's stage is held back.
	restoring bool
	// claimPending says that a dry run has claimed fields. The server has not seen that, and so
	// cannot show what an apply would remove.
	claimPending bool
}

func (s Set) child(owner Owner, stage string, object *manifest.Object) child {
	c := child{set: s, owner: owner, desired: owner.Desired(object, stage), entry: s.Inventory.Entry(object.Ref)}
	c.desired.recorded = s.recordedDigest(c.entry)
	c.desired.stripped = c.entry.Stripped
	return c
}

func (c child) kind() kube.Kind { return c.desired.Object.Kind }

func (c child) ref() kube.Ref { return c.desired.Object.Ref }

func (c child) decide(live *kube.Object) Decision {
	if c.restoring {
		return DecideRestore(c.desired, live, c.entry, c.owner)
	}
	return Decide(c.desired, live, c.entry, c.owner, Options{Adoption: c.set.Operation.Adoption, MakesOnlyNew: c.set.MakesOnlyNew, Now: time.Now()})
}

// cached returns the object as the cache has it, or nil.
func (c child) cached(ctx context.Context) (*kube.Object, error) {
	if c.desired.isShared() {
		return c.set.Cache.FetchAs(ctx, c.set.Actor(), c.kind(), c.ref().Namespace, c.ref().Name)
	}
	return c.set.Cache.Child(ctx, c.kind(), c.ref().Namespace, c.ref().Name)
}

// current returns the object if the cache shows that it needs no request, and otherwise nil.
func (c child) current(ctx context.Context) *kube.Object {
	live, err := c.cached(ctx)
	if err != nil {
		return nil // apply reports the error
	}
	return c.decide(live).Current
}

// apply decides from the cache. The cache lacks objects that are not children, so if a
// creation meets one, apply reads it and decides again.
func (c child) apply(ctx context.Context) Result {
	live, err := c.cached(ctx)
	if err != nil {
		return Result{Err: err}
	}
	if c.entry.Stage != c.desired.Stage && !c.desired.isShared() {
		// The pipeline records an object once its kind is watched, which may be only just now.
		return Result{Before: live, Err: kube.Stale(fmt.Errorf("it is not in the inventory of the stage %q yet", c.desired.Stage))}
	}
	result := c.execute(ctx, live, c.decide(live))
	if live == nil {
		if !alreadyExists(result.Err) {
			return result
		}
		live, err = c.readExisting(ctx, result.Err)
		if err != nil {
			return Result{Err: err}
		}
		result = c.execute(ctx, live, c.decide(live))
	}
	if isChanged(result.Err) {
		result.Err = kube.Stale(result.Err)
	}
	result.Before = live
	return result
}

// isChanged says whether a write has failed because the object is not the one that was read.
func isChanged(err error) bool { return apierrors.IsConflict(err) || invalidField(err, "metadata.uid") }

// readExisting reads the object that has made the server refuse a creation.
func (c child) readExisting(ctx context.Context, refusal error) (*kube.Object, error) {
	live, err := c.set.Actor().Get(ctx, c.kind(), c.ref().Namespace, c.ref().Name)
	if err != nil {
		return nil, err
	}
	if live == nil {
		return nil, kube.Stale(refusal) // it was deleted in between
	}
	if !c.desired.isShared() {
		c.set.Cache.RecordChildWrite(c.kind(), live)
	}
	return live, nil
}

func (c child) execute(ctx context.Context, live *kube.Object, decision Decision) Result {
	switch decision.Step {
	case StepNone:
		result := Result{Live: decision.Current, Action: decision.Action, Note: decision.Note}
		if live != nil && !c.desired.isShared() {
			result.Err = c.set.Repairs.checkStable(c.ref(), c.desired.Digest)
		}
		return result
	case StepCreate:
		return c.create(ctx, decision.Action)
	case StepUpdate, StepPatchMetadata, StepFill:
		result := c.update(ctx, live, decision)
		result.Note = decision.Note
		return result
	case StepUpdateCRD:
		updated, err := c.set.Actor().Apply(ctx, c.kind(), "", c.ref().Name, sharedManager, decision.Content)
		return Result{Live: updated, Action: decision.Action, Err: err}
	case StepAdopt:
		adopted, err := c.adopt(ctx, live)
		return Result{Live: adopted, Action: decision.Action, Err: err}
	case StepInherit:
		return c.inherit(ctx, live)
	case StepRefuse:
		return Result{Err: decision.Refusal}
	default:
		return Result{Err: decision.Conflict}
	}
}

func (c child) create(ctx context.Context, action Action) Result {
	if c.desired.isShared() {
		return c.createShared(ctx)
	}
	repairs := c.set.Repairs
	if action == Recreated && repairs.wasReplaced(c.entry.UID) {
		action = Created // Segue has deleted the old one itself
	}
	if action == Recreated {
		if err := repairs.allow(c.ref(), c.desired.Digest, ""); err != nil {
			return Result{Err: err}
		}
	}
	live, err := c.sendCreate(ctx)
	if err != nil {
		return Result{Err: err}
	}
	if action == Recreated {
		err = repairs.record(c.ref(), c.desired.Digest)
	}
	return Result{Live: live, Action: action, Err: err}
}

// update writes to an object that the facade owns, unless its repairs are being slowed down.
func (c child) update(ctx context.Context, live *kube.Object, decision Decision) Result {
	if err := c.set.Repairs.allow(c.ref(), c.desired.Digest, lastEditor(live, c.owner.manager)); err != nil {
		return Result{Err: err}
	}
	var updated *kube.Object
	var err error
	switch decision.Step {
	case StepPatchMetadata:
		// An apply of the metadata alone would remove all the other fields.
		updated, err = c.patch(ctx, live, decision.Metadata)
	case StepFill:
		updated, err = c.sendFill(ctx, live, decision)
	default:
		updated, err = c.applyManifest(ctx, live)
	}
	switch {
	case decision.MayReplace && immutable(err):
		return c.replace(ctx, live, &immutableError{refusal: err})
	case immutable(err):
		return Result{Err: &immutableError{refusal: err, remedy: remedyForImmutable(c.desired.Object)}}
	case err != nil:
		return Result{Err: err}
	case sameContent(live, updated):
		return Result{Live: updated, Action: Refreshed}
	default:
		return Result{Live: updated, Action: decision.Action, Err: c.set.Repairs.record(c.ref(), c.desired.Digest)}
	}
}

// applyManifest applies the manifest to an existing object, and to no other of its name.
func (c child) applyManifest(ctx context.Context, live *kube.Object) (*kube.Object, error) {
	var err error
	if c.owner.shard == shard.Default && !c.owner.shard.Matches(live) {
		// An apply removes only the labels that an apply has set, and a patch sets this one.
		live, err = c.patch(ctx, live, map[string]any{"labels": c.owner.shard.Patch()})
		if err != nil {
			return nil, err
		}
	}
	if c.owner.mustClaim(live) {
		live, err = c.claimFields(ctx, live)
		if err != nil {
			return nil, err
		}
		c.claimPending = c.set.dryRun
	}
	if live.Annotation(v1alpha1.AnnotationDigest) == adopting {
		live, err = c.takeFields(ctx, live)
		if err != nil {
			return nil, err
		}
	}
	content, err := c.contentFor(ctx, live, c.desired.Content())
	if err != nil {
		return nil, err
	}
	written, err := c.write(ctx, live, withMetadata(content, "uid", string(live.GetUID())))
	if err != nil {
		return nil, err
	}
	return c.finishWrite(ctx, written)
}

// contentFor returns a manifest whose apply leaves alone what others are to set.
func (c child) contentFor(ctx context.Context, live *kube.Object, content map[string]any) (map[string]any, error) {
	content, err := c.leaveIgnored(ctx, live, content)
	if err != nil {
		return nil, err
	}
	return leavePlaceholders(content, live, c.owner.manager), nil
}

// send makes one server-side apply, and tells the cache of its outcome.
func (c child) send(ctx context.Context, content map[string]any) (*kube.Object, error) {
	live, err := c.set.Actor().Apply(ctx, c.kind(), c.ref().Namespace, c.ref().Name, c.owner.manager, content)
	c.recordWrite(live, err)
	return live, err
}

// recordWrite tells the cache of the outcome of a write.
func (c child) recordWrite(live *kube.Object, err error) {
	if err == nil {
		c.set.Cache.RecordChildWrite(c.kind(), live)
	} else if !kube.Refused(err) {
		c.set.Cache.InvalidateChild(c.kind(), c.ref()) // the write may have happened
	}
}

// patch changes the metadata of an object, provided that it is unchanged since it was read.
func (c child) patch(ctx context.Context, live *kube.Object, metadata map[string]any) (*kube.Object, error) {
	patched, err := c.set.Actor().PatchMetadata(ctx, c.kind(), live, metadata)
	if kube.IsAbsent(err) || apierrors.IsConflict(err) {
		return nil, kube.Stale(err)
	}
	if err != nil {
		return nil, err
	}
	c.set.Cache.RecordChildWrite(c.kind(), patched)
	return patched, nil
}

// readFields reads an object's managedFields. It fails if the object has changed since it
// was read.
func (c child) readFields(ctx context.Context, live *kube.Object) ([]metav1.ManagedFieldsEntry, error) {
	current, entries, err := c.set.Actor().GetWithFields(ctx, c.kind(), c.ref().Namespace, c.ref().Name)
	if err != nil {
		return nil, err
	}
	if current == nil {
		return nil, kube.ErrStale
	}
	if current.GetResourceVersion() != live.GetResourceVersion() {
		c.set.Cache.RecordChildWrite(c.kind(), current)
		return nil, kube.ErrStale
	}
	return entries, nil
}

// sameContent compares two copies of an object, but for their status and resource version.
func sameContent(a, b *kube.Object) bool {
	content := func(object *kube.Object) map[string]any {
		fields := withMetadata(object.Object, "resourceVersion", nil)
		delete(fields, "status")
		return fields
	}
	return reflect.DeepEqual(content(a), content(b))
}
