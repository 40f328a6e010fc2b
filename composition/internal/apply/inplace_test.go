package apply_test

import (
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/target/memory"
)

// db is a custom resource, whose data is not protected as a ConfigMap's is.
var db = kube.Ref{Group: "example.com", Kind: "Store", Namespace: "team", Name: "db"}

func store(data string, annotations ...string) string {
	return fmt.Sprintf("{apiVersion: example.com/v1, kind: Store, metadata: {name: db, annotations: {%s}}, data: {%s}}", strings.Join(annotations, ", "), data)
}

// editedStore returns a child with a: one, to whose data someone has added more.
func editedStore(t *testing.T, added string, annotations ...string) *fixture {
	f := newFixture(t)
	f.cluster.AddKinds(kube.Kind{GroupVersionKind: db.GroupKind().WithVersion("v1"), Resource: "stores", Namespaced: true})
	f.given(store("a: one", annotations...))
	f.edit(db, "data: {"+added+"}")
	return f
}

// rule refuses a: two beside a text in the data.
type rule struct {
	text    string
	refusal error
}

// enforce makes the server answer with the first rule that is broken, as a chain of webhooks does.
func (f *fixture) enforce(rules ...rule) {
	f.cluster.Validate = func(_, next *kube.Object) error {
		for _, rule := range rules {
			if strings.HasPrefix(dataOf(next), "a:two") && strings.Contains(dataOf(next), rule.text) {
				return rule.refusal
			}
		}
		return nil
	}
}

// obstructed returns a child to which someone has added the keys b and c. The server refuses
// b beside the value two.
func obstructed(t *testing.T, refusal error, annotations ...string) *fixture {
	f := editedStore(t, "b: theirs, c: theirs", annotations...)
	f.enforce(rule{"b:", refusal})
	return f
}

func invalid(cause *field.Error) error {
	return apierrors.NewInvalid(schema.GroupKind{Kind: "Any"}, "any", field.ErrorList{cause})
}

var (
	mismatch  = apierrors.NewBadRequest("that does not go with two")
	locked    = apierrors.NewBadRequest("a is immutable while that is set")
	overQuota = apierrors.NewBadRequest("exceeded quota")
	tooLong   = invalid(field.TooLong(field.NewPath("data"), "", 1))
	tooMany   = invalid(field.TooMany(field.NewPath("data"), 3, 2))
)

func TestOnlyWhatIsInTheWayIsRemoved(t *testing.T) {
	for name, test := range map[string]struct {
		refusal               error
		annotation, err, data string
	}{
		"a field":          {refusal: mismatch, data: "a:two c:theirs"},
		"under replace":    {refusal: mismatch, annotation: replace, data: "a:two c:theirs"},
		"no ignored field": {refusal: mismatch, annotation: ignoreB, err: "does not go", data: "a:one b:theirs c:theirs"},
		"no lock":          {refusal: locked, err: "immutable", data: "a:one b:theirs c:theirs"},
	} {
		f := obstructed(t, test.refusal, test.annotation)
		uid := f.cluster.Object(db).GetUID()
		expectError(t, f.apply(store("a: two", test.annotation)).Err, test.err)
		f.writes()
		expect(t, name, dataOf(f.cluster.Object(db)), test.data)
		expect(t, name+", UID", f.cluster.Object(db).GetUID(), uid)
	}
}

func TestALimitStartsNoSearch(t *testing.T) {
	for name, refusal := range map[string]error{
		"a quota": overQuota, "a size": tooLong, "a count": tooMany,
		"a webhook's size":  apierrors.NewBadRequest("denied the request: " + tooLong.Error()),
		"a webhook's count": apierrors.NewBadRequest("denied the request: " + tooMany.Error()),
	} {
		t.Run(name, func(t *testing.T) {
			f := obstructed(t, refusal)
			expectError(t, f.apply(store("a: two")).Err, refusal.Error())
			expect(t, "requests", f.verbs(), "apply")
			expect(t, "data", dataOf(f.cluster.Object(db)), "a:one b:theirs c:theirs")
		})
	}
}

func TestARefusalBehindTheFirstIsHeeded(t *testing.T) {
	const flat, nested = "b: x, c: x", "m: {b: x, c: x, d: x}"
	for name, test := range map[string]struct {
		added  string
		second error
		// data is empty if nothing may be written.
		data string
	}{
		"another obstacle":       {flat, apierrors.NewBadRequest("nor does that"), "a:two"},
		"a lock":                 {flat, locked, ""},
		"a quota":                {flat, overQuota, ""},
		"a size":                 {flat, tooLong, ""},
		"an obstacle in a map":   {nested, apierrors.NewBadRequest("nor does that"), "a:two m:map[d:x]"},
		"a lock in a map":        {nested, locked, ""},
		"a count in a map":       {nested, tooMany, ""},
		"a lock that ends a map": {"m: {b: x, c: x}", locked, ""},
	} {
		t.Run(name, func(t *testing.T) {
			f := editedStore(t, test.added)
			f.enforce(rule{"b:", mismatch}, rule{"c:", test.second})
			data, err := test.data, ""
			if data == "" {
				data, err = dataOf(f.cluster.Object(db)), mismatch.Error()
			}
			expectError(t, f.apply(store("a: two")).Err, err)
			expect(t, "data", dataOf(f.cluster.Object(db)), data)
		})
	}
}

func TestTheSearchGoesOnAroundALock(t *testing.T) {
	f := editedStore(t, "b: x, c: x, d: x, lock: x")
	f.cluster.Validate = func(_, next *kube.Object) error {
		switch data := dataOf(next); {
		case strings.Contains(data, "b:"):
			return mismatch
		case strings.Contains(data, "lock:") && !strings.Contains(data, "c:"):
			return apierrors.NewBadRequest("c is immutable while the lock is set")
		}
		return nil
	}
	f.given(store("a: two"))
	expect(t, "data", dataOf(f.cluster.Object(db)), "a:two c:x d:x lock:x")
}

func TestDataAndFinalizersAreNeverRemoved(t *testing.T) {
	for name, test := range map[string]struct{ kind, ours, added string }{
		"a ConfigMap's key":       {"ConfigMap", "data: {a: b}", "data: {b: theirs}"},
		"its binary key":          {"ConfigMap", "data: {a: b}", "binaryData: {b: theirs}"},
		"a Secret's key":          {"Secret", "data: {a: YQ==}", "data: {b: theirs}"},
		"all of a Secret's data":  {"Secret", "type: Opaque", "data: {b: theirs}"},
		"a finalizer":             {"Service", "spec: {a: b}", "metadata: {finalizers: [theirs]}"},
		"a finalizer in the spec": {"Service", "spec: {a: b}", "spec: {finalizers: [theirs]}"},
		"a map around one":        {"Service", "spec: {a: b}", "spec: {template: {metadata: {finalizers: [theirs]}}}"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			ref := kube.Ref{Kind: test.kind, Namespace: "team", Name: "a"}
			manifest := "{apiVersion: v1, kind: " + test.kind + ", metadata: {name: a, labels: {v: %s}}, " + test.ours + "}"
			f.given(fmt.Sprintf(manifest, "one"))
			f.edit(ref, test.added)
			f.cluster.Validate = func(_, next *kube.Object) error {
				if strings.Contains(fmt.Sprint(next.Object), "theirs") {
					return mismatch
				}
				return nil
			}
			expectError(t, f.apply(fmt.Sprintf(manifest, "two")).Err, mismatch.Error())
			expect(t, "kept", strings.Contains(fmt.Sprint(f.cluster.Object(ref).Object), "theirs"), true)
		})
	}
}

func TestAPlaceholderInAnAtomicListOutlastsLaterWrites(t *testing.T) {
	f := editedStore(t, "")
	f.given(store("l: [{host: a, token: ''}]"))
	f.edit(db, "data: {l: [{host: a, token: filled}]}")
	for _, step := range []struct{ items, want string }{
		{"{host: a, token: ''}, {host: b, token: ours}", "map[host:a token:filled] map[host:b token:ours]"},
		{"{host: b, token: ours}, {host: a, token: ''}", "map[host:b token:ours] map[host:a token:filled]"},
		{"{host: a, token: ''}, {host: b, token: ''}", "map[host:a token:filled] map[host:b token:]"},
		{"{host: a, token: ours}", "map[host:a token:ours]"},
		{"{host: a, token: ''}", "map[host:a token:]"},
	} {
		f.given(store("l: [" + step.items + "]"))
		expect(t, step.items, dataOf(f.cluster.Object(db)), "l:["+step.want+"]")
	}
}

func TestAnUpdateStartsOverIfTheObjectHasChanged(t *testing.T) {
	f := obstructed(t, apierrors.NewBadRequest("no"))
	f.onFirst(memory.Update, func() { f.edit(db, "data: {d: newer}") })
	expectError(t, f.apply(store("a: two")).Err, stale)
	f.given(store("a: two"))
	expect(t, "data", dataOf(f.cluster.Object(db)), "a:two c:theirs d:newer")
}

func TestAnUpdateIsFinishedAfterACrash(t *testing.T) {
	whole := obstructed(t, apierrors.NewBadRequest("no"))
	whole.must(whole.apply(store("a: two, e: new")).Err)
	for n := 1; n <= len(whole.log); n++ {
		for _, applied := range []bool{false, true} {
			f := obstructed(t, apierrors.NewBadRequest("no"))
			validate := f.cluster.Validate
			f.cluster.Hooks = memory.Crash(n, applied)
			f.cluster.Validate = validate
			expectError(t, f.apply(store("a: two, e: new")).Err, memory.ErrCrashed.Error())
			f.cluster.Hooks = memory.Hooks{Validate: validate}
			f.given(store("a: two"))
			expect(t, "data", dataOf(f.cluster.Object(db)), "a:two c:theirs")
			expect(t, "the next action", f.apply(store("a: two")).Action, apply.Unchanged)
		}
	}
}

func TestAPlainCreateIsRecognisedAfterACrash(t *testing.T) {
	f := newFixture(t)
	f.intercept = func(request memory.Request) error {
		switch request.Verb {
		case memory.Apply:
			return apierrors.NewBadRequest("resourceVersion must not be set")
		case memory.Create:
			return nil
		}
		return memory.ErrCrashed
	}
	expectError(t, f.apply(configMap("a: one, b: one")).Err, memory.ErrCrashed.Error())
	f.intercept = nil
	f.given(configMap("a: two"))
	expect(t, "data", dataOf(f.cluster.Object(settings)), "a:two")
}
