package memory

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/segue-project/segue/composition/internal/kube"
)

// Hooks change how a Cluster answers. Each may be nil. A hook may call Put, Object, Remove,
// Create and Edit, but must make no request.
type Hooks struct {
	// Before sees each request first. If it returns an error, the request fails with that
	// and has no effect.
	Before func(Request) error
	// After sees each request that Before has let through, with its error. The client gets
	// the error that After returns, so an error can hide a write that has happened.
	After func(Request, error) error
	// Validate may refuse what a request is about to store. current is nil for a new object.
	Validate func(current, next *kube.Object) error
	// CachedChild may replace the cache's answer about a child: nil is a cache miss, and an
	// error is a kind that cannot be watched. It is called concurrently.
	CachedChild func(ref kube.Ref, cached *kube.Object) (*kube.Object, error)
	// LookUpKind answers Kind in place of the registered kinds.
	LookUpKind func(ctx context.Context, gvk schema.GroupVersionKind) (kube.Kind, error)
}

// Verb is what a request does.
type Verb string

// The verbs. Create and Update are the writes of a whole object that are no apply.
const (
	Discover Verb = "discover"
	Get      Verb = "get"
	List     Verb = "list"
	Apply    Verb = "apply"
	Create   Verb = "create"
	Update   Verb = "update"
	Patch    Verb = "patch"
	Delete   Verb = "delete"
)

// Request is one request to the API server.
type Request struct {
	Verb Verb
	// Ref has no name for a list, unless that selects by name.
	Ref kube.Ref
	// User is whom the request impersonates, or is empty.
	User   string
	DryRun bool
	// Selector is the label selector of a list.
	Selector string
	// UID and ResourceVersion are the preconditions of a write, where it has them.
	UID             types.UID
	ResourceVersion string
	// Propagation is set for a delete.
	Propagation metav1.DeletionPropagation
	// Body is the object or the merge patch that a write sends.
	Body map[string]any
}

// Writes says whether the request can change what is stored.
func (r Request) Writes() bool {
	return !r.DryRun && r.Verb != Discover && r.Verb != Get && r.Verb != List
}

// String returns a line such as "apply ConfigMap team/web (dry run)".
func (r Request) String() string {
	line := strings.TrimSpace(fmt.Sprintf("%s %s", r.Verb, r.Ref))
	if r.DryRun {
		line += " (dry run)"
	}
	return line
}

// Forbidden returns the error with which RBAC would refuse the request.
func (r Request) Forbidden() error {
	resource := schema.GroupResource{Group: r.Ref.Group, Resource: r.Ref.Kind}
	return apierrors.NewForbidden(resource, r.Ref.Name, fmt.Errorf("User %q cannot %s it", r.User, r.Verb)) //nolint:staticcheck // These are the server's words.
}

// ErrCrashed is the error of every request after a simulated crash.
var ErrCrashed = errors.New("the client has crashed")

// Crash returns hooks under which the nth request, counted from 1, and all later ones fail.
// With applied, the nth has its effect all the same, as when only the reply is lost.
func Crash(n int, applied bool) Hooks {
	count := 0
	return Hooks{
		Before: func(Request) error {
			count++
			if count > n || count == n && !applied {
				return ErrCrashed
			}
			return nil
		},
		After: func(_ Request, err error) error {
			if count == n {
				return ErrCrashed
			}
			return err
		},
	}
}
