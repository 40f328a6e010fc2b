package diff

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/cli/diff/report"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
)

// Apply implements pipeline.Target.
func (p *pass) Apply(ctx context.Context, name string, objects []*manifest.Object) []apply.Result {
	stage := p.stages[slices.Index(p.program.StageNames(), name)]
	p.assess(stage)
	stage.applied, stage.objects = true, objects
	if p.guide != nil {
		return p.echo(stage)
	}
	for _, object := range objects {
		if object.Policy.Mode == manifest.Shared && p.set.Inventory.Entry(object.Ref).Stage != "" {
			p.note(object.Ref, name, report.Release, "it is now shared")
		}
	}
	results := p.set.Apply(ctx, name, objects)
	for i, object := range objects {
		p.secrets.Learn(object.Content)
		if err := p.digest(ctx, stage, object, &results[i]); err != nil {
			results[i] = apply.Result{Err: err}
		}
	}
	return results
}

func (p *pass) note(ref kube.Ref, stage string, action report.Action, note string) *change {
	c := &change{Change: report.Change{Ref: report.Ref(ref), Stage: stage, Action: action, Note: note}}
	p.changes = append(p.changes, c)
	return c
}

// digest turns the dry run of one object into its change and its effect.
func (p *pass) digest(ctx context.Context, stage *stageRun, object *manifest.Object, result *apply.Result) (err error) {
	var before *kube.Object
	if result.Action != apply.Created && result.Action != apply.Recreated && object.Policy.Mode != manifest.Shared {
		before, _ = p.Child(ctx, object.Kind, object.Namespace, object.Name) // Apply has reported a fault
		before = cmp.Or(before, p.met[object.Ref])
	}
	p.learn(before)
	var note string
	if result.Err != nil {
		if note = p.excuse(stage, object, result.Err); note == "" {
			return result.Err
		}
		note = "the server cannot check it yet, since " + note
		if *result, err = p.assume(ctx, object, before); err != nil {
			return err
		}
	}
	if d := p.pending[object.GroupKind()]; d != nil && result.Action != apply.Unchanged && result.Action != apply.Replaced {
		if result.Live, err = admit(d, result.Live, object.Kind.Version); err != nil && !stage.lacking {
			return err
		}
	}

	e := &effect{live: result.Live, object: object, stage: stage}
	c, err := p.compare(ctx, e, before, result.Action)
	if err != nil {
		return err
	}
	p.learn(e.live)
	p.secrets.LearnGenerated(object.Content, e.live.Object, stage.generated)
	if e.changed = c != nil; e.changed {
		c.Ref, c.Stage, c.Note = report.Ref(object.Ref), stage.name, cmp.Or(note, c.Note)
		p.changes = append(p.changes, c)
		e.moving = e.live.Object["status"] != nil || e.fresh && mayHaveStatus(object.Kind)
	}
	if e.changed && object.GroupKind() == kube.CRDs.GroupKind() {
		crd, err := decode[apiextensionsv1.CustomResourceDefinition](e.live)
		if err != nil {
			return err
		}
		p.pending.add(crd)
	}
	p.effects[object.Ref] = e
	if p.IsFacade(object.Kind) {
		if c != nil && c.Action == report.Replace {
			p.cascade(ctx, object.Ref, stage.name, 0)
			before = nil
		}
		p.err = cmp.Or(p.err, p.nest(ctx, e, before))
	}
	result.Live = e.live
	return nil
}

// compare returns nil if nothing changes but Segue's own marks.
func (p *pass) compare(ctx context.Context, e *effect, before *kube.Object, action apply.Action) (c *change, err error) {
	c = &change{}
	switch action {
	case apply.Unchanged:
		return nil, nil
	case apply.Created, apply.Recreated:
		// The manifest says more to its author than the server's defaults do.
		c.Action, c.after, e.fresh, e.lacking = report.Create, e.object.Content, true, true
		if action == apply.Recreated {
			c.Note = "it was deleted"
		}
		return c, nil
	case apply.Replaced:
		// No dry run can show the new one, so the old one's values stand in for the server's.
		c.Action, c.Note, c.after, e.fresh = report.Replace, "an immutable field changes", e.object.Content, true
		c.before, err = p.set.Applied(ctx, e.object)
		e.live = kube.NewObject(kube.Merge(kube.Merge(before.Object, absent(c.before, e.object.Content)), e.object.Content))
		return c, err
	case apply.Adopted:
		if c.Action = report.Adopt; p.pending[e.object.GroupKind()] == nil {
			e.live, err = p.set.AfterAdoption(ctx, e.object, e.live)
		}
		if err != nil {
			return nil, err
		}
	default:
		if before == nil || report.Same(before.Object, e.live.Object) {
			return nil, nil
		}
		if c.Action = report.Update; action == apply.Repaired {
			c.Note = "someone has edited it"
		}
	}
	c.before, c.after = before.Object, e.live.Object
	return c, nil
}

// absent returns a merge patch that removes the fields of old that next lacks.
func absent(old, next map[string]any) map[string]any {
	patch := map[string]any{}
	for key, value := range old {
		from, fromMap := value.(map[string]any)
		if to, toMap := next[key].(map[string]any); fromMap && toMap {
			patch[key] = absent(from, to)
		} else if next[key] == nil {
			patch[key] = nil
		}
	}
	return patch
}

// refusedBySchema is true also of an apply with an unknown field, which the server
// answers as if the fault were its own.
func refusedBySchema(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || err != nil && strings.Contains(err.Error(), "failed to create typed patch object")
}

// excuse says what the server lacks now, and would have by then, to judge an object
// that it has refused. It is empty if the refusal stands.
func (p *pass) excuse(stage *stageRun, object *manifest.Object, refusal error) string {
	if _, fromServer := errors.AsType[*apierrors.StatusError](refusal); !fromServer {
		return ""
	}
	missing := func(name string) bool { return strings.Contains(refusal.Error(), fmt.Sprintf("%q not found", name)) }
	namespace := kube.Namespaces.Ref("", object.Namespace)
	switch e := p.effectOn(namespace); {
	case p.pending[object.GroupKind()] != nil && (apierrors.IsNotFound(refusal) || refusedBySchema(refusal)):
		return "its CRD is about to be applied"
	case (e != nil && e.fresh || p.edits[namespace] != nil) && missing(object.Namespace):
		return "its namespace is about to be created"
	case p.anyEffect(func(e *effect) bool {
		return e.fresh && e.object.GroupKind() != namespace.GroupKind() && missing(e.object.Name)
	}):
		return "an object that it names is about to be created"
	case kube.IsPermissionDenied(refusal) && p.set.Actor().User() != "" && p.anyEffect(func(e *effect) bool { return e.changed && e.live != nil && e.object.Group == rbacv1.GroupName }):
		return "the account's rights are about to change"
	case stage.lacking && refusedBySchema(refusal):
		return "it is rendered without values that are still to come"
	}
	return ""
}

// assume stands in for a dry run that the server cannot make.
func (p *pass) assume(ctx context.Context, object *manifest.Object, before *kube.Object) (apply.Result, error) {
	if before == nil {
		return apply.Result{Live: justCreated(object.Content), Action: apply.Created}, nil
	}
	kind, _, err := p.Forecast.stored(ctx, object.Kind)
	if err != nil {
		return apply.Result{}, err
	}
	_, entries, err := p.set.Actor().GetWithFields(ctx, kind, object.Namespace, object.Name)
	return apply.Result{Live: kube.NewObject(reapplied(before.Object, object.Content, entries)), Action: apply.Updated}, err
}

// justCreated gives a manifest what the server gives every new object.
func justCreated(content map[string]any) *kube.Object {
	object := kube.NewObject(runtime.DeepCopyJSON(content))
	object.SetUID(uuid.NewUUID())
	object.SetGeneration(1)
	object.SetCreationTimestamp(metav1.Now())
	return object
}
