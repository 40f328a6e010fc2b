package pipeline

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/redact"
)

// deniedByRBAC matches the whole of an authorizer's refusal, which has not seen the object.
var deniedByRBAC = regexp.MustCompile(`^[^{}]* is forbidden: User "[^"]*" cannot \S+ resource "[^"]+" in API group "[^"]*"[^{}]*$`)

// Quotes finds the Secret values in what others say about a child: the refusal of a write, or
// the child's own status. It only adds to Secrets, and hides nothing itself.
//
// A live child may hold a value that is in no Secret any more, or that no render has met. The
// Plan has the digest of a child's manifest only if that held no Secret's value. Of any other
// child, each string counts as a Secret's unless its redacted manifest shows it.
type Quotes struct {
	Secrets   *redact.Secrets
	Inventory *plan.Inventory
	// Stored is the Plan as an earlier reconcile has left it, or nil.
	Stored *v1alpha1.Plan

	// manifests holds the objects of each text that has been parsed.
	manifests map[string][]map[string]any
	// statuses is nil until Stored has been indexed.
	statuses map[kube.Ref]v1alpha1.ChildStatus
}

// LearnRefusal takes the error of a request about a child. desired and live may each be nil.
func (q *Quotes) LearnRefusal(err error, desired *manifest.Object, live *kube.Object) {
	if errors.As(err, new(*apply.OwnershipError)) || errors.As(err, new(*apply.FieldConflictError)) || deniedByRBAC.MatchString(err.Error()) {
		return
	}
	var content map[string]any
	if live != nil {
		q.Secrets.Learn(live.Object)
	}
	if live != nil && !q.isPlain(live) {
		content = live.Object
	}
	q.learn(err.Error(), desired, live, content)
}

// learnRefusal is LearnRefusal for a rendered object. If the request has not told what the live
// child is, it asks the cache.
func (s *scheduler) learnRefusal(ctx context.Context, err error, desired *manifest.Object, live *kube.Object) {
	if live == nil && s.input.Inventory.Entry(desired.Ref).UID != "" {
		live, _ = s.target.Child(ctx, desired.Kind, desired.Namespace, desired.Name) // err is the one to report
	}
	s.quotes.LearnRefusal(err, desired, live)
}

// learnStatus takes what a child's status says about its health.
func (q *Quotes) learnStatus(message string, desired *manifest.Object, live *kube.Object) {
	q.Secrets.LearnHiddenBefore(message, q.storedStatus(desired.Ref).Status)
	var content map[string]any
	if desired.Policy.KeepsLiveValues() && !q.isPlain(live) {
		content = maps.Clone(live.Object)
		delete(content, "status") // the message comes from there
	}
	q.learn(message, desired, live, content)
}

// learn searches a message for the Secret values in a child's manifest, and for the strings of
// its live content, which is nil if it holds no other values.
func (q *Quotes) learn(message string, desired *manifest.Object, live *kube.Object, content map[string]any) {
	var objects, open []any
	if desired != nil && q.Secrets.AreIn(desired.Content) {
		objects = append(objects, desired.Content)
	}
	if content != nil {
		objects = append(objects, content)
	}
	if len(objects) == 0 {
		return
	}
	if desired != nil {
		open = append(open, q.Secrets.Value(desired.Content), desired.String())
	}
	if live != nil {
		open = append(open, identityOf(live)...)
		open = append(open, q.storedManifests(live.Ref())...)
	}
	q.Secrets.LearnQuoted(message, objects, open)
}

// isPlain says whether the Plan proves that a child was applied without any Secret's value.
func (q *Quotes) isPlain(live *kube.Object) bool {
	digest := apply.DigestOf(live)
	return digest != "" && (digest == q.Inventory.Entry(live.Ref()).Digest || digest == q.storedStatus(live.Ref()).Digest)
}

// storedStatus returns what the stored Plan says of a child, which may be nothing.
func (q *Quotes) storedStatus(ref kube.Ref) v1alpha1.ChildStatus {
	if q.statuses == nil && q.Stored != nil {
		q.statuses = map[kube.Ref]v1alpha1.ChildStatus{}
		children := slices.Clone(q.Stored.Status.PendingPrune)
		for _, stage := range q.Stored.Status.Stages {
			children = append(children, stage.LastApplied...)
		}
		for _, child := range children {
			q.statuses[plan.RefOf(child.ObjectReference)] = child
		}
	}
	return q.statuses[ref]
}

// storedManifests returns the redacted manifests that the stored Plan has for a child's kind
// and name. A manifest need not name its namespace.
func (q *Quotes) storedManifests(ref kube.Ref) []any {
	if q.Stored == nil {
		return nil
	}
	stage := q.Inventory.Entry(ref).Stage
	if q.manifests == nil {
		q.manifests = map[string][]map[string]any{}
	}
	if _, parsed := q.manifests[stage]; !parsed {
		q.manifests[stage] = nil
		documents, _ := manifest.Parse([]byte(q.Stored.Spec.Stages[stage].Manifest)) // the text of a failed render shows nothing
		for _, document := range documents {
			q.manifests[stage] = append(q.manifests[stage], document.Objects...)
		}
	}
	var found []any
	for _, object := range q.manifests[stage] {
		name, _, _ := unstructured.NestedString(object, "metadata", "name")
		if object["kind"] == ref.Kind && name == ref.Name {
			found = append(found, object)
		}
	}
	return found
}

// identityOf returns the strings of a child that a Plan shows in any case.
func identityOf(live *kube.Object) []any {
	return []any{
		live.Ref().String(), live.GetAPIVersion(), string(live.GetUID()), strings.Join(live.GetFinalizers(), " "),
		live.Label(v1alpha1.LabelStage), live.Annotation(v1alpha1.AnnotationOwner),
	}
}

// learnOutgoing records the values that a child has had, or keeps, in place of those in its manifest.
func (q *Quotes) learnOutgoing(desired *manifest.Object, applied apply.Result) {
	if applied.Before != nil && applied.Action != apply.Unchanged {
		q.Secrets.LearnReplaced(desired.Content, applied.Before.Object)
	}
	if applied.Live != nil && (desired.Policy.KeepsLiveValues() || len(desired.Policy.Ignored) > 0) {
		q.Secrets.LearnKept(desired.Content, applied.Live.Object)
	}
}

// LearnLiveSecrets records the values of the facade's own Secrets, so that they are hidden also
// if no stage that renders them is reached, or one is about to change them.
func (q *Quotes) LearnLiveSecrets(ctx context.Context, children ChildCache) {
	isSecret := func(entry plan.Entry) bool { return entry.GroupKind() == kube.Secrets.GroupKind() }
	for _, entry := range q.Inventory.Entries(isSecret) {
		// If Secrets cannot be watched, the stage that applies one reports that.
		live, _ := children.Child(ctx, kube.Secrets, entry.Namespace, entry.Name)
		if live != nil {
			q.Secrets.Learn(live.Object)
		}
	}
}
