package diff

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/cli/diff/report"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/target/dryrun"
)

// Apply implements pipeline.Target. It records each object's effect at once, because the
// stage's descendants read it.
func (r *run) Apply(ctx context.Context, name string, objects []*manifest.Object) []apply.Result {
	stage := r.stage(name)
	r.assess(stage)
	stage.objects = objects
	if r.isProbe() {
		return r.applyInProbe(stage)
	}
	for _, object := range objects {
		if object.Policy.Mode == manifest.Shared && r.Set.Inventory.Entry(object.Ref).Stage != "" {
			r.addChange(object.Ref, name, report.Release).Note = "it is now shared"
		}
	}
	results := r.Target.Apply(ctx, name, objects)
	for i, object := range objects {
		r.input.secrets.Learn(object.Content)
		r.learn(results[i].Before)
		results[i] = r.recordApply(ctx, stage, object, results[i])
	}
	return results
}

// recordApply records the change and the effect of one object's dry run. It returns the
// result that a real apply would have.
func (r *run) recordApply(ctx context.Context, stage *stageRun, object *manifest.Object, dryRun apply.Result) apply.Result {
	result, note, err := r.complete(ctx, stage, object, dryRun)
	if err != nil {
		return apply.Result{Err: err}
	}
	e := &effect{live: result.Live, object: object, stage: stage}
	c, err := r.compare(ctx, e, result)
	if err != nil {
		return apply.Result{Err: err}
	}
	r.learn(e.live)
	r.input.secrets.LearnGenerated(object.Content, e.live.Object, stage.generated)
	if c != nil {
		c.Note = cmp.Or(note, c.Note)
		r.changes = append(r.changes, c)
		stage.manifestChanges = stage.manifestChanges || result.Action != apply.Repaired && result.Action != apply.Recreated
		e.changed = true
		e.statusPending = e.live.Object["status"] != nil || e.created && mayHaveStatus(object.Kind)
	}
	if e.changed && object.GroupKind() == kube.CRDs.GroupKind() {
		crd, err := decode[apiextensionsv1.CustomResourceDefinition](e.live)
		if err != nil {
			return apply.Result{Err: err}
		}
		r.CRDs.Add(crd)
	}
	r.record(e)

	if r.IsFacade(object.Kind) {
		before := result.Before
		if result.Action == apply.Replaced {
			r.tearDownNested(ctx, object.Ref, stage.Name, 0)
			before = nil
		}
		err := r.diffNested(ctx, e, before)
		r.err = cmp.Or(r.err, err)
	}
	result.Live = e.live
	return result
}

// complete corrects a dry run for what the cluster lacks now and would have at the real apply,
// such as a CRD or a namespace. It returns a note if the server could not check the object at all.
func (r *run) complete(ctx context.Context, stage *stageRun, object *manifest.Object, result apply.Result) (_ apply.Result, note string, err error) {
	if result.Err != nil {
		cause := r.passingCause(stage, object, result.Err)
		if cause == "" {
			return result, "", result.Err
		}
		note = "the server cannot check it yet, since " + cause
		if result, err = r.Assume(ctx, object, result.Before); err != nil {
			return result, "", err
		}
	}
	crd := r.CRDs[object.GroupKind()]
	if crd != nil && result.Action != apply.Unchanged && result.Action != apply.Replaced {
		result.Live, err = crd.Admit(result.Live, object.Kind.Version)
		if err != nil && !stage.lacksValues {
			return result, "", err
		}
	}
	return result, note, nil
}

// passingCause says why the server refuses an object now that it may accept by the time of
// the real apply. It is empty if the refusal stands.
func (r *run) passingCause(stage *stageRun, object *manifest.Object, refusal error) string {
	if _, ok := errors.AsType[*apierrors.StatusError](refusal); !ok {
		return ""
	}
	// The API server's admission plugins name a missing object only in their text.
	missing := func(name string) bool { return strings.Contains(refusal.Error(), fmt.Sprintf("%q not found", name)) }
	namespace := kube.Namespaces.Ref("", object.Namespace)
	onNamespace := r.effects.on(namespace)
	createsMissing := func(e *effect) bool {
		return e.created && e.object.GroupKind() != namespace.GroupKind() && missing(e.object.Name)
	}
	changesRBAC := func(e *effect) bool { return e.changed && e.live != nil && e.object.Group == rbacv1.GroupName }

	switch {
	case r.CRDs[object.GroupKind()] != nil && (apierrors.IsNotFound(refusal) || refusedBySchema(refusal)):
		return "its CRD is about to be applied"
	case (onNamespace != nil && onNamespace.created || r.differ.edits[namespace] != nil) && missing(object.Namespace):
		return "its namespace is about to be created"
	case r.effects.any(createsMissing):
		return "an object that it names is about to be created"
	case kube.IsPermissionDenied(refusal) && r.Set.Actor().User() != "" && r.effects.any(changesRBAC):
		return "the account's permissions are about to change"
	case stage.lacksValues && refusedBySchema(refusal):
		return "it is rendered without values that are still to come"
	}
	return ""
}

// refusedBySchema says whether the server found an object invalid. For an apply with an
// unknown field, the server answers with an internal error that only its text tells apart.
func refusedBySchema(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || err != nil && strings.Contains(err.Error(), "failed to create typed patch object")
}

// compare returns the change that an apply makes, and completes the effect. The change is
// nil if nothing changes but Segue's ownership metadata.
func (r *run) compare(ctx context.Context, e *effect, result apply.Result) (*change, error) {
	c := &change{Change: report.Change{Ref: report.Ref(e.object.Ref), Stage: e.stage.Name}}
	switch result.Action {
	case apply.Unchanged:
		return nil, nil

	case apply.Created, apply.Recreated:
		c.Action = report.Create
		// The manifest says more to its author than the server's defaults do.
		c.after = e.object.Content
		if result.Action == apply.Recreated {
			c.Note = "it was deleted"
		}
		e.created = true
		e.fieldsPending = true
		return c, nil

	case apply.Replaced:
		applied, err := r.Set.Applied(ctx, e.object)
		if err != nil {
			return nil, err
		}
		c.Action = report.Replace
		c.Note = "an immutable field changes"
		c.giver = r.givers[e.object.Ref]
		c.before, c.after = applied, e.object.Content
		// No dry run can show the new object, so it is taken to get the old one's defaults.
		e.live = dryrun.Remade(result.Before, applied, e.object.Content)
		e.created = true
		return c, nil

	case apply.Moved:
		c.Action = report.Move
		c.giver = r.givers[e.object.Ref]
		c.From = new(report.Ref(c.giver.facade))

	case apply.Adopted:
		c.Action = report.Adopt
		if r.CRDs[e.object.GroupKind()] == nil {
			adopted, err := r.Set.AfterAdoption(ctx, e.object, e.live)
			if err != nil {
				return nil, err
			}
			e.live = adopted
		}

	default:
		if result.Before == nil || report.Same(result.Before.Object, e.live.Object) {
			return nil, nil
		}
		c.Action = report.Update
		if result.Action == apply.Repaired {
			c.Note = "someone has edited it"
		}
	}
	c.before, c.after = result.Before.Object, e.live.Object
	return c, nil
}
