package apply

import (
	"errors"
	"fmt"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func TestImmutable(t *testing.T) {
	invalid := func(name, path, detail string) error {
		return apierrors.NewInvalid(schema.GroupKind{Kind: "Widget"}, name, field.ErrorList{field.Invalid(field.NewPath(path), "x", detail)})
	}
	forbidden := func(name, detail string) error {
		return apierrors.NewForbidden(schema.GroupResource{Resource: "widgets"}, name, errors.New(detail))
	}
	for _, test := range []struct {
		err  error
		want bool
	}{
		{invalid("a", "spec.template", "field is immutable"), true},
		{invalid("a", "spec.clusterIPs[0]", "may not change once set"), true},
		{invalid("a", "spec.size", "failed rule: self == oldSelf"), true},
		{fmt.Errorf("applying: %w", apierrors.NewBadRequest("the webhook says: region cannot be changed")), true},
		{forbidden("a", "Immutable field: region"), true},
		{nil, false},
		{invalid("immutable-logs", "spec.size", "field can not be less than previous value"), false},
		{forbidden("a", `User "u" cannot patch resource immutables`), false},
		{invalid("a", "metadata.uid", "field is immutable"), false},
		{invalid("a", "spec.size", "field can not be less than previous value"), false},
		{forbidden("a", "exceeded quota"), false},
		{apierrors.NewInternalError(errors.New("immutable")), false},
		{errors.New("immutable"), false},
	} {
		got := immutable(test.err)
		if got != test.want {
			t.Errorf("%v: got %t", test.err, got)
		}
	}
}
