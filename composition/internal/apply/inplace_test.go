package apply_test

import (
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/target/memory"
)

// obstructed returns a child to which someone has added the keys b and c. The server refuses
// b beside the value two, with a message.
func obstructed(t *testing.T, message string, annotations ...string) *fixture {
	f := newFixture(t)
	f.given(configMap("a: one", annotations...))
	f.edit(settings, "data: {b: theirs, c: theirs}")
	f.cluster.Validate = func(_, next *kube.Object) error {
		if strings.HasPrefix(dataOf(next), "a:two b:") {
			return apierrors.NewBadRequest(message)
		}
		return nil
	}
	return f
}

func TestOnlyWhatIsInTheWayIsRemoved(t *testing.T) {
	for name, test := range map[string]struct{ message, annotation, err, data string }{
		"a field":          {message: "b does not go with two", data: "a:two c:theirs"},
		"under replace":    {message: "b does not go with two", annotation: replace, data: "a:two c:theirs"},
		"no ignored field": {message: "b does not go with two", annotation: ignoreB, err: "does not go", data: "a:one b:theirs c:theirs"},
		"no lock":          {message: "a is immutable while b is set", err: "immutable", data: "a:one b:theirs c:theirs"},
		"not for a quota":  {message: "exceeded quota", err: "quota", data: "a:one b:theirs c:theirs"},
	} {
		f := obstructed(t, test.message, test.annotation)
		uid := f.cluster.Object(settings).GetUID()
		expectError(t, f.apply(configMap("a: two", test.annotation)).Err, test.err)
		f.writes()
		expect(t, name, dataOf(f.cluster.Object(settings)), test.data)
		expect(t, name+", UID", f.cluster.Object(settings).GetUID(), uid)
	}
}

func TestAnUpdateStartsOverIfTheObjectHasChanged(t *testing.T) {
	f := obstructed(t, "no")
	f.onFirst(memory.Update, func() { f.edit(settings, "data: {d: newer}") })
	expectError(t, f.apply(configMap("a: two")).Err, stale)
	f.given(configMap("a: two"))
	expect(t, "data", dataOf(f.cluster.Object(settings)), "a:two c:theirs d:newer")
}

func TestAnUpdateIsFinishedAfterACrash(t *testing.T) {
	whole := obstructed(t, "no")
	whole.must(whole.apply(configMap("a: two, e: new")).Err)
	for n := 1; n <= len(whole.log); n++ {
		for _, applied := range []bool{false, true} {
			f := obstructed(t, "no")
			validate := f.cluster.Validate
			f.cluster.Hooks = memory.Crash(n, applied)
			f.cluster.Validate = validate
			expectError(t, f.apply(configMap("a: two, e: new")).Err, memory.ErrCrashed.Error())
			f.cluster.Hooks = memory.Hooks{Validate: validate}
			f.given(configMap("a: two"))
			expect(t, "data", dataOf(f.cluster.Object(settings)), "a:two c:theirs")
			expect(t, "the next action", f.apply(configMap("a: two")).Action, apply.Unchanged)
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
