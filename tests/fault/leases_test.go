package fault

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/retry"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/tests/internal/proxy"
)

// A shard's lease has one name in the whole cluster, so the proxy gives each seed its own, in the
// seed's namespace. Leases are no part of the history, which their renewals would keep from ever
// being silent.

var leases = resource{schema.GroupVersionResource{Group: "coordination.k8s.io", Version: "v1", Resource: "leases"}, "Lease"}

// leaseNames names the leases that a script's processes take.
func (s *script) leaseNames() []string {
	switch {
	case s.sharded:
		return []string{"segue-" + namedShard + ".compositions.google.com"}
	case s.elects:
		return []string{"segue.compositions.google.com"}
	}
	return nil
}

func (w *world) redirectLeases(request proxy.Request) string {
	if request.Resource == leases.Resource {
		return w.namespace
	}
	return ""
}

// createLeases makes free leases, since a redirected request cannot create one.
func (w *world) createLeases() error {
	for _, name := range w.script.leaseNames() {
		if _, err := w.client(leases).Create(w.ctx, newObject(key{leases, name}).Unstructured, metav1.CreateOptions{}); err != nil {
			return fmt.Errorf("creating the lease %s: %w", name, err)
		}
	}
	return nil
}

// freeLeases frees the leases of a process that has ended, so that the next need not wait.
func (w *world) freeLeases(l *controllerProcess) (err error) {
	for _, name := range w.script.leaseNames() {
		err = errors.Join(err, retry.RetryOnConflict(retry.DefaultRetry, func() error {
			lease, err := w.client(leases).Get(w.ctx, name, metav1.GetOptions{})
			if err != nil || !l.hasWritten(decode[string](&object{lease, key{leases, name}}, "spec", "holderIdentity")) {
				return err
			}
			unstructured.RemoveNestedField(lease.Object, "spec", "holderIdentity")
			_, err = w.client(leases).Update(w.ctx, lease, metav1.UpdateOptions{})
			return err
		}))
	}
	return err
}

// hasWritten says whether a process has put the name of a holder into a lease.
func (l *controllerProcess) hasWritten(holder string) (found bool) {
	l.leaseWrites.Range(func(body, _ any) bool {
		found = holder != "" && strings.Contains(fmt.Sprint(body), holder)
		return !found
	})
	return found
}
