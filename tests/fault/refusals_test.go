package fault

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/tests/internal/proxy"
)

// The parts of a script in which the proxy refuses one kind of write until further notice, as an
// admission webhook or policy can.

// events are listed when they are needed, and are no part of the history.
var events = resource{schema.GroupVersionResource{Version: "v1", Resource: "events"}, "Event"}

// write is a kind of write. An empty verb stands for all.
type write struct{ verb, target, subresource string }

func (w write) String() string {
	return strings.TrimSpace(w.verb + " " + w.target + " " + w.subresource)
}

func (w write) matches(request proxy.Request) bool {
	return request.Writes() && (w.verb == "" || w.verb == request.Verb) && w.target == targetOf(request) && w.subresource == request.Subresource
}

var (
	facadeStatus         = write{"patch", "facade", "status"}
	compositionFinalizer = write{"patch", "Composition", ""}

	// writes are the kinds that the controller makes.
	writes = []write{
		{"patch", "facade", ""}, {"update", "Plan", "status"}, facadeStatus, {"patch", "child", ""}, {"delete", "child", ""},
		{"create", "Plan", ""}, {"update", "Plan", ""}, {"patch", "Plan", ""}, {"delete", "Plan", ""},
		{"create", "revision", ""}, {"update", "revision", ""}, {"patch", "revision", ""}, {"delete", "revision", ""},
		compositionFinalizer, {"update", "Composition", "status"}, {"", "event", ""},
	}

	// refusalCodes are those of a webhook that denies, of a quota, of a policy and of a webhook
	// that is down.
	refusalCodes = []int{http.StatusBadRequest, http.StatusForbidden, http.StatusUnprocessableEntity, http.StatusInternalServerError}
)

// refusedIn returns the kind of write that a seed refuses, or the zero one. Two seeds in four
// take the next kinds in turn. The others refuse the writes that quote a Secret, if they have one.
func refusedIn(seed uint64, secret bool) write {
	switch {
	case seed%4 >= 2:
		return writes[(seed/4+seed%2)%uint64(len(writes))]
	case secret:
		return write{target: "child"}
	}
	return write{}
}

// refusal is in force until a step lifts it.
type refusal struct {
	write write
	code  int
	// words are in its message, and in no other.
	words string
	// subjects holds the key of each facade and Composition for which a write has been refused.
	subjects sync.Map
}

func denial(words string) string {
	return `admission webhook "fault.example.com" denied the request: ` + words
}

// refuseForGood has one facade created, one edited and one deleted while a kind of write is
// refused. Between them they make every kind of write that a facade has.
func (a *author) refuseForGood(refused write) {
	order := a.Perm(len(a.facades))
	created, edited, deleted := a.facades[order[0]], a.facades[order[1]], a.facades[order[2]]
	a.add("delete "+created.String(), func(w *world) error { return w.delete(created) })
	a.clearTheWay()
	a.underRefusal(refused, func(a *author) {
		a.editFacade(created)
		a.editSource(edited, true)
		a.editFacade(edited)
		if a.secret {
			a.editSource(deleted, true)
		}
		a.deleteFacade(deleted)
		if refused.target == "revision" || a.IntN(2) == 0 {
			a.editComposition(edited.resource)
		}
	})
	a.settle()
}

// underRefusal writes steps that run under a refusal, and checks that its cause is shown. At
// times it checks that again of a new process, which has to find it out for itself.
func (a *author) underRefusal(refused write, steps func(*author)) {
	code := pick(a, refusalCodes)
	begin := func() {
		words := fmt.Sprintf("refusal %d of the fault test", a.next())
		a.add(fmt.Sprintf("refuse each %q with %d, as %s", refused, code, words), func(w *world) error {
			w.refusal.Store(&refusal{write: refused, code: code, words: words})
			return nil
		})
	}
	begin()
	steps(a)
	a.add("look for the cause", (*world).awaitCauses)
	if a.secret || a.IntN(4) == 0 {
		begin()
		a.add("kill the controller", (*world).stopController)
		a.add("look for the cause", (*world).awaitCauses)
	}
	a.add("lift the refusal", func(w *world) error { w.refusal.Store(nil); return nil })
}

// refuse returns the fault for a request that the refusal in force covers, or the zero one.
func (w *world) refuse(request proxy.Request) proxy.Fault {
	if request.Writes() && !slices.ContainsFunc(writes, func(kind write) bool { return kind.matches(request) }) {
		w.tally.add(fmt.Sprintf("writes that no seed refuses (%s %s)", request.Verb, strings.TrimSuffix(request.Resource+"/"+request.Subresource, "/")))
	}
	r := w.refusal.Load()
	if r == nil || !r.write.matches(request) {
		return proxy.Fault{}
	}
	r.subjects.Store(w.subjectOf(request), true)
	w.faults.record(fmt.Sprintf("lasting refusals (%s)", r.write), request)
	return proxy.Fault{Status: r.code, Message: denial(r.words)}
}

// sentIn returns the object in a request. It has no content if the request has none, or is a
// patch of only a part.
func sentIn(request proxy.Request) *object {
	sent := &object{&unstructured.Unstructured{}, key{resourceOf(request.Resource), request.Name}}
	if sent.UnmarshalJSON([]byte(request.Body)) == nil && request.Name == "" {
		sent.key.name = sent.GetName()
	}
	return sent
}

// subjectOf returns the facade or the Composition that a write is made for, or the zero key.
func (w *world) subjectOf(request proxy.Request) key {
	sent, now := sentIn(request), w.history.now()
	owner := sent.owner()
	if owner == "" {
		owner = now[sent.key].owner()
	}
	for _, facade := range w.script.facades {
		if sent.key == facade || sent.key == planOf(facade) || now[facade] != nil && now[facade].uid() == owner {
			return facade
		}
		composition := w.compositionKey(facade.resource)
		if strings.HasPrefix(sent.key.name, composition.name) {
			return composition
		}
	}
	return key{}
}

// quote returns the stored and the new content of a child, as a webhook is given them. No webhook
// is shown the stored object when a write can only create, since that fails before admission.
func (w *world) quote(request proxy.Request) string {
	sent := sentIn(request)
	field := sent.key.resource.content()
	var stored any
	live, err := w.client(sent.key.resource).Get(w.ctx, request.Name, metav1.GetOptions{})
	if err == nil && isFor(request, live) {
		stored = live.Object[field]
	}
	return fmt.Sprintf(": live %s new %s", encode(stored), encode(sent.Object[field]))
}

// isFor says whether a write names an object's UID or its resource version.
func isFor(request proxy.Request, live *unstructured.Unstructured) bool {
	return strings.Contains(request.Body, string(live.GetUID())) || strings.Contains(request.Body, `"resourceVersion":"`+live.GetResourceVersion()+`"`)
}

// awaitCauses turns the other faults off until the controller has done what it can, and all
// that the refusal holds up says so.
func (w *world) awaitCauses() error {
	w.faults.setDisabled(true)
	defer w.faults.setDisabled(false)
	r := w.refusal.Load()
	began := time.Now()
	var silent []string
	var shown int
	err := w.pollPatiently(5*pollInterval, func() (bool, error) {
		if err := w.revive(true); err != nil {
			return false, err
		}
		seen, err := w.observe()
		if err != nil || min(time.Since(seen.last), time.Since(began)) < silence {
			return false, err
		}
		silent, shown, err = w.findCauses(seen.now, r)
		// A busy machine may not have got to the first refused write yet.
		early := shown == 0 && len(seen.gaps()) > 0 && time.Since(began) < 3*stepTimeout
		return len(silent) == 0 && !early, err
	})
	if errors.Is(err, context.DeadlineExceeded) {
		detail := cmp.Or(strings.Join(silent, "; "), "the writes do not stop")
		return violation{explained, fmt.Sprintf("after %s with each %q refused: %s", waitTimeout, r.write, detail)}
	}
	for range shown {
		w.tally.add("causes checked")
	}
	return err
}

// findCauses looks at each subject of a refused write that is not as the model wants it. It
// describes those that do not show the refusal, and counts those that do.
func (w *world) findCauses(now state, r *refusal) (silent []string, shown int, err error) {
	for _, subject := range now.all(func(o *object) bool { _, refused := r.subjects.Load(o.key); return refused }) {
		var gap string
		if subject.key.resource == compositions {
			gap = w.compositionGap(now, subject.facadeKind())
		} else {
			gap = w.gapOf(now, subject.key)
		}
		if gap == "" {
			continue
		}
		found := showsCause(subject, now[planOf(subject.key)], r.words)
		if !found && (r.write == facadeStatus || subject.key.resource == compositions) {
			found, err = w.hasEvent(subject.GetNamespace(), "involvedObject.uid="+subject.uid(), r.words)
		}
		switch {
		case err != nil:
			return nil, 0, err
		case found:
			shown++
		default:
			silent = append(silent, fmt.Sprintf("%s is held up (%s), but says %q", subject.key, gap, subject.ready().Message))
		}
	}
	return silent, shown, nil
}

// showsCause says whether an object's Ready condition has some words. A facade that names a stage
// which blocks may leave the rest to its Plan.
func showsCause(subject, plan *object, words string) bool {
	ready := subject.ready()
	if strings.Contains(ready.Message, words) {
		return true
	}
	if plan == nil || ready.Status != metav1.ConditionFalse {
		return false
	}
	status := plan.planStatus()
	named := decode[string](subject, "status", "composition", "stage")
	return named != "" && named == status.Stage && strings.Contains(fmt.Sprint(status.Blockers, status.Stages), words)
}

// hasEvent says whether a warning that a field selector picks has some words. The events of
// objects without a namespace are in the default one.
func (w *world) hasEvent(namespace, selector, words string) (bool, error) {
	list, err := w.dynamic.Resource(events.GroupVersionResource).Namespace(cmp.Or(namespace, metav1.NamespaceDefault)).
		List(w.ctx, metav1.ListOptions{FieldSelector: "type=Warning," + selector})
	if err != nil {
		return false, fmt.Errorf("listing events: %w", err)
	}
	return slices.ContainsFunc(list.Items, func(event unstructured.Unstructured) bool {
		return strings.Contains(fmt.Sprint(event.Object["message"]), words)
	}), nil
}
