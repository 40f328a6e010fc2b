// Package load applies a user's files to a cluster, in an order that works.
//
// Files may list their objects in any order, and may use kinds that exist only
// once other objects in them are applied. Every error names a file and line.
// The documents are never changed.
package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/internal/kube"
)

const (
	fieldManager = "segue-load"
	// kindTimeout is how long to wait for kinds while none of them appears.
	kindTimeout  = 30 * time.Second
	pollInterval = 250 * time.Millisecond
)

// Apply applies the documents server-side, and writes a line for each to progress, which
// may be nil. Namespaces and CRDs go first. An object of a kind that the cluster lacks
// goes last, when the kind appears. A namespaced object without a namespace goes in
// "default".
func Apply(ctx context.Context, config *rest.Config, documents []files.Document, progress io.Writer) error {
	return ApplyWithin(ctx, config, documents, progress, kindTimeout)
}

// Check reports the documents that no cluster would accept. Apply makes the same check.
func Check(documents []files.Document) error {
	var errs []error
	for _, d := range Applicable(documents) {
		if _, err := schema.ParseGroupVersion(d.Object.GetAPIVersion()); err != nil {
			errs = append(errs, fmt.Errorf("%s: apiVersion is %q; write it like v1 or apps/v1", d.Position(), d.Object.GetAPIVersion()))
		}
		if d.Object.GetName() == "" {
			errs = append(errs, fmt.Errorf("%s: the %s has no metadata.name; give it one", d.Position(), d.Object.GetKind()))
		}
	}
	return errors.Join(errs...)
}

// Applicable leaves out kustomize's own files, which look like objects but cannot be
// applied.
func Applicable(documents []files.Document) []files.Document {
	return slices.DeleteFunc(slices.Clone(documents), func(d files.Document) bool {
		return d.Object.GroupVersionKind().Group == "kustomize.config.k8s.io"
	})
}

// loader is the state of one Apply.
type loader struct {
	client    dynamic.Interface
	discovery discovery.DiscoveryInterface
	progress  io.Writer
	// mapper knows the kinds that the cluster had at the last discovery.
	mapper meta.RESTMapper
}

func newLoader(config *rest.Config, progress io.Writer) (l *loader, err error) {
	l = &loader{progress: cmp.Or(progress, io.Discard)}
	l.client, err = dynamic.NewForConfig(config)
	if err == nil {
		l.discovery, err = discovery.NewDiscoveryClientForConfig(config)
	}
	if err != nil {
		return nil, fmt.Errorf("connecting to the cluster: %w", err)
	}
	return l, nil
}

func (l *loader) discover() error {
	groups, err := restmapper.GetAPIGroupResources(l.discovery)
	if err != nil {
		return fmt.Errorf("listing the cluster's kinds: %w", err)
	}
	l.mapper = restmapper.NewDiscoveryRESTMapper(groups)
	return nil
}

// Delete deletes the documents' objects, the last first, and writes a line for each to progress.
// It does not wait for them to go.
// It spares an object that one of the kept documents names too, as a cluster-scoped object can be
// named with any namespace.
func Delete(ctx context.Context, config *rest.Config, documents, kept []files.Document, progress io.Writer) error {
	if len(documents) == 0 {
		return nil
	}
	l, err := newLoader(config, progress)
	if err == nil {
		err = l.discover()
	}
	if err != nil {
		return err
	}
	var errs []error
	for _, d := range slices.Backward(documents) {
		if slices.ContainsFunc(kept, func(other files.Document) bool { return l.sameObject(d.Object, other.Object) }) {
			continue
		}
		name := d.Object.GetKind() + " " + d.Object.GetName()
		resource, _, err := l.locate(d.Object)
		if err == nil {
			err = resource.Delete(ctx, d.Object.GetName(), metav1.DeleteOptions{})
		}
		if err == nil {
			fmt.Fprintf(l.progress, "Deleted %s\n", name)
		} else if !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
			errs = append(errs, fmt.Errorf("deleting %s: %w", name, err))
		}
	}
	return errors.Join(errs...)
}

// ApplyWithin is Apply with another limit on the wait for kinds.
func ApplyWithin(ctx context.Context, config *rest.Config, documents []files.Document, progress io.Writer, timeout time.Duration) error {
	if err := Check(documents); err != nil {
		return err
	}
	l, err := newLoader(config, progress)
	if err != nil {
		return err
	}
	pending := Applicable(documents)
	slices.SortStableFunc(pending, func(a, b files.Document) int { return rank(a) - rank(b) })
	var deadline time.Time
	for {
		waiting, err := l.applyKnownKinds(ctx, pending)
		if err != nil || len(waiting) == 0 {
			return err
		}
		if deadline.IsZero() || len(waiting) < len(pending) {
			deadline = time.Now().Add(timeout)
			fmt.Fprintf(l.progress, "Waiting for the kind %s\n", waiting[0].Object.GetKind())
		}
		if time.Now().After(deadline) {
			return errors.Join(l.missingKinds(waiting, timeout), l.unreadyCompositions(ctx, documents))
		}
		pending = waiting
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return fmt.Errorf("%s: waiting for the kind %s: %w", waiting[0].Position(), waiting[0].Object.GetKind(), ctx.Err())
		}
	}
}

func rank(d files.Document) int {
	kind := d.Object.GroupVersionKind().GroupKind()
	if kind == kube.Namespaces.GroupKind() || kind == kube.CRDs.GroupKind() {
		return 0
	}
	return 1
}

// applyKnownKinds applies the documents whose kinds exist, and returns the others. It goes
// on after a failure, and returns all the errors.
func (l *loader) applyKnownKinds(ctx context.Context, documents []files.Document) (waiting []files.Document, _ error) {
	if err := l.discover(); err != nil {
		return nil, err
	}
	var errs []error
	for _, d := range documents {
		name := d.Object.GetKind() + " " + d.Object.GetName()
		switch err := l.applyObject(ctx, d.Object.DeepCopy()); {
		case err == nil:
			fmt.Fprintf(l.progress, "Applied %s\n", name)
		case meta.IsNoMatchError(err):
			waiting = append(waiting, d)
		case ctx.Err() != nil:
			return nil, fmt.Errorf("%s: applying %s: %w", d.Position(), name, ctx.Err())
		default:
			errs = append(errs, fmt.Errorf("%s: applying %s: %w", d.Position(), name, err))
		}
	}
	return waiting, errors.Join(errs...)
}

func (l *loader) applyObject(ctx context.Context, object *unstructured.Unstructured) error {
	resource, namespace, err := l.locate(object)
	if err != nil {
		return err
	}
	object.SetNamespace(namespace)
	// A file saved from "kubectl get" has these, which hold only in its cluster.
	object.SetUID("")
	object.SetResourceVersion("")
	object.SetManagedFields(nil)
	_, err = resource.Apply(ctx, object.GetName(), object, metav1.ApplyOptions{FieldManager: fieldManager, Force: true})
	return err
}

// locate returns the client for an object, and its namespace if it can have one.
func (l *loader) locate(object *unstructured.Unstructured) (_ dynamic.ResourceInterface, namespace string, _ error) {
	gvk := object.GroupVersionKind()
	mapping, err := l.mapper.RESTMapping(gvk.GroupKind(), gvk.Version)
	if err != nil {
		return nil, "", err
	}
	if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
		namespace = cmp.Or(object.GetNamespace(), metav1.NamespaceDefault)
	}
	return l.client.Resource(mapping.Resource).Namespace(namespace), namespace, nil
}

// sameObject says whether two manifests name one object in the cluster.
func (l *loader) sameObject(a, b *unstructured.Unstructured) bool {
	if a.GroupVersionKind().GroupKind() != b.GroupVersionKind().GroupKind() || a.GetName() != b.GetName() {
		return false
	}
	_, namespaceA, errA := l.locate(a)
	_, namespaceB, errB := l.locate(b)
	return errA == nil && errB == nil && namespaceA == namespaceB
}
