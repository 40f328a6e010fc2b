package fault

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/segue-project/segue/api/v1alpha1"
)

const (
	// foreignText is the content of an object that is not Segue's.
	foreignText = "foreign"
	// driftedText is the content of a child that the test has edited.
	driftedText = "drifted"
	// nudgeAnnotation is changed to have a facade reconciled.
	nudgeAnnotation = "example.com/nudge"
)

// onLatest calls a write with the stored object, or nil, until it does not conflict. Each
// write names the resource version that it was given, so the test knows exactly which
// changes are its own.
func (w *world) onLatest(k key, write func(*object) error) error {
	return poll(w.ctx, time.Millisecond, func() (bool, error) {
		var latest *object
		content, err := w.client(k.resource).Get(w.ctx, k.name, metav1.GetOptions{})
		if err == nil {
			latest = &object{content, k}
		} else if !apierrors.IsNotFound(err) {
			return false, err
		}
		if err = write(latest); apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || latest != nil && apierrors.IsNotFound(err) {
			return false, nil
		}
		return true, err
	})
}

// wrote records the reply to one of the test's own writes, and returns when the history
// shows the write.
func (w *world) wrote(before *object, reply *unstructured.Unstructured, err error) error {
	if err != nil {
		return err
	}
	after := &object{reply, before.key}
	// Taking off the last finalizer removes an object, and the reply has no new version.
	removed := after.deleting() && len(after.GetFinalizers()) == 0
	if !removed && after.revision() != before.revision() {
		w.ownWrites[after.revision()] = true
	}
	return w.history.await(w.ctx, func(c change) bool {
		return c.uid() == after.uid() && c.revision() >= after.revision() && (c.gone || !removed)
	})
}

func (w *world) create(o *object) error {
	reply, err := w.client(o.key.resource).Create(w.ctx, o.Unstructured, metav1.CreateOptions{})
	return w.wrote(o, reply, err)
}

func (w *world) update(o *object, subresources ...string) error {
	reply, err := w.client(o.key.resource).Update(w.ctx, o.Unstructured, metav1.UpdateOptions{}, subresources...)
	return w.wrote(o, reply, err)
}

// put creates or edits an object.
func (w *world) put(k key, edit func(*object)) error {
	return w.onLatest(k, func(o *object) error {
		if o != nil {
			edit(o)
			return w.update(o)
		}
		o = newObject(k)
		edit(o)
		return w.create(o)
	})
}

// editChild edits an object if it is a child.
func (w *world) editChild(k key, edit func(*object)) error {
	return w.onLatest(k, func(o *object) error {
		if o.owner() == "" {
			return nil
		}
		edit(o)
		return w.update(o)
	})
}

func (w *world) delete(k key) error { return w.deleteIf(k, func(*object) bool { return true }) }

func (w *world) deleteIf(k key, match func(*object) bool) error {
	return w.onLatest(k, func(o *object) error {
		if o == nil || o.deleting() || !match(o) {
			return nil
		}
		preconditions := &metav1.Preconditions{UID: new(o.GetUID()), ResourceVersion: new(o.GetResourceVersion())}
		if err := w.client(k.resource).Delete(w.ctx, k.name, metav1.DeleteOptions{Preconditions: preconditions}); err != nil {
			return err
		}
		w.ownDeletes[o.uid()] = true
		return w.history.await(w.ctx, func(c change) bool { return c.uid() == o.uid() && (c.gone || c.deleting()) })
	})
}

func (w *world) compositionKey(kind resource) key {
	return key{compositions, w.namespace + "-" + kind.Resource}
}

func planOf(facade key) key { return key{plans, facade.resource.Resource + "-" + facade.name} }

func (w *world) compose(kind resource, c composition) error {
	spec := map[string]any{"inputAPIGroup": kind.GroupResource().String(), "expanders": c.expanders()}
	if policy := w.script.rollout; policy != nil {
		spec["rollout"], spec["revisionHistoryLimit"] = policy.spec(), w.script.historyLimit
	}
	return w.put(w.compositionKey(kind), func(o *object) {
		o.SetLabels(map[string]string{seedLabel: w.namespace})
		o.set("spec", spec)
	})
}

// annotate sets an annotation on an object that exists, or with "" removes it.
func (w *world) annotate(k key, name, value string) error {
	return w.onLatest(k, func(o *object) error {
		if o == nil {
			return nil
		}
		annotations := labels.Merge(o.GetAnnotations(), labels.Set{name: value})
		if value == "" {
			delete(annotations, name)
		}
		o.SetAnnotations(annotations)
		return w.update(o)
	})
}

func (w *world) drift(k key) error {
	return w.editChild(k, func(o *object) {
		drifted := o.payload()
		drifted.Text = driftedText
		o.set(k.resource.content(), drifted)
	})
}

func (w *world) hold(k key) error {
	return w.editChild(k, func(o *object) {
		if !o.deleting() {
			o.SetFinalizers([]string{holdFinalizer})
		}
	})
}

func (w *world) letGo() (err error) {
	for _, held := range w.history.now().all(func(o *object) bool { return slices.Contains(o.GetFinalizers(), holdFinalizer) }) {
		err = errors.Join(err, w.editChild(held.key, func(o *object) { o.SetFinalizers(nil) }))
	}
	return err
}

func (w *world) strip(facade, k key) error {
	return w.editChild(k, func(o *object) {
		o.SetLabels(nil)
		w.unwatched[k] = facade
	})
}

// obstruct puts a foreign object where a facade may want a child, in place of the child if
// there is one. It copies the ownership metadata, as a careless controller would.
func (w *world) obstruct(facade, k key, copied bool) error {
	foreign := newObject(k)
	foreign.set(k.resource.content(), payload{Text: foreignText})
	if now := w.history.now(); copied && now[facade] != nil {
		for _, child := range now.children(now[facade].uid()) {
			if foreign.GetLabels() == nil || child.key == k {
				foreign.SetLabels(child.GetLabels())
				foreign.SetAnnotations(child.GetAnnotations())
			}
		}
	}
	if err := w.delete(k); err != nil {
		return err
	}
	if foreign.GetLabels() == nil {
		w.unwatched[k] = facade
	}
	if err := w.create(foreign); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil // the child is held, or Segue was quicker
}

func (o *object) foreign() bool {
	return o.key.resource.holdsChildren() && o.payload().Text == foreignText
}

func (w *world) removeForeign() (err error) {
	for _, o := range w.history.now().all((*object).foreign) {
		err = errors.Join(err, w.delete(o.key))
	}
	return err
}

// simulateControllers does the work of other controllers: that of Gates, and the garbage
// collector, which takes up to 30 s to notice a new kind.
func (w *world) simulateControllers() (err error) {
	now := w.history.now()
	for _, gate := range now.of(gates) {
		if gate.owner() != "" && gate.ready().Status != w.gateStatus(gate) {
			err = errors.Join(err, w.signal(gate.key))
		}
	}
	for _, plan := range now.of(plans) {
		if facade, _ := plan.inventory(); !plan.deleting() && w.history.hasGone(facade) {
			err = errors.Join(err, w.deleteIf(plan.key, func(o *object) bool { owner, _ := o.inventory(); return owner == facade }))
		}
	}
	return err
}

func (w *world) gateStatus(gate *object) metav1.ConditionStatus {
	if w.closed[gate.key] || strings.HasPrefix(gate.payload().Text, fmt.Sprint("v", badVersion)) {
		return metav1.ConditionFalse
	}
	return metav1.ConditionTrue
}

func (w *world) signal(gate key) error {
	return w.onLatest(gate, func(o *object) error {
		if o.owner() == "" {
			return nil
		}
		o.set("status", map[string]any{"observedGeneration": o.GetGeneration(), "conditions": []metav1.Condition{{
			Type: v1alpha1.ConditionReady, Status: w.gateStatus(o), Reason: "Signalled", ObservedGeneration: o.GetGeneration(), LastTransitionTime: metav1.Now(),
		}}})
		return w.update(o, "status")
	})
}

// nudge triggers a reconcile of the facades that an object without labels may have
// blocked. No watch shows such an object, so Segue retries with backoff, perhaps only once
// a minute. It touches no other facade, since that would hide a missed event.
func (w *world) nudge() (err error) {
	now := w.history.now()
	for k, facade := range w.unwatched {
		count, _ := w.history.progress()
		err = errors.Join(err, w.annotate(facade, nudgeAnnotation, fmt.Sprint(count)))
		if now[k] == nil || now[k].GetLabels()[memberLabel] != "" {
			delete(w.unwatched, k)
		}
	}
	return err
}
