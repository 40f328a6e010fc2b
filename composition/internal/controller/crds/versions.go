package crds

import (
	"context"
	"fmt"
	"slices"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/composition/internal/controller/webhook"
	"github.com/segue-project/segue/composition/internal/conversion"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/requeue"
)

const (
	// settleTime lets every API server of a cluster see a changed CRD. Until then, one of them
	// may still store or serve the old version.
	settleTime = 5 * time.Second
	// migrationBatch is how many facades one reconcile rewrites, so that a rollout goes on meanwhile.
	migrationBatch = 100
)

// Connect keeps a CRD that Segue converts pointed at the webhook, with its present authorities.
func (w Writer) Connect(ctx context.Context, crd *apiextensionsv1.CustomResourceDefinition) (requeue.Requeue, error) {
	if w.Webhook == nil || !crdschema.IsConverted(crd) {
		return requeue.Requeue{}, nil
	}
	next := crd.DeepCopy()
	if err := w.Webhook.Connect(ctx, next); err != nil {
		return requeue.Requeue{}, err
	}
	if equality.Semantic.DeepEqual(next.Spec.Conversion, crd.Spec.Conversion) {
		return requeue.After(webhook.RereadAfter, requeue.CertificateCheck), nil
	}
	if err := w.Clients.Typed.Update(ctx, next); err != nil {
		return requeue.Requeue{}, fmt.Errorf("pointing the CRD %s at the conversion webhook: %w", crd.Name, err)
	}
	return requeue.Soon(requeue.WriteNotCached), nil
}

// Migration is how far the facades of a CRD have been brought to its storage version. After a
// restart it begins again.
type Migration struct {
	// crd identifies the spec that it is for.
	crd   string
	since time.Time
	// pending is nil until the facades have been listed.
	pending []*kube.Object
}

// Migrate takes the next step after a CRD has got a new storage version, or has lost a version. It
// rewrites the facades, and then records on the CRD that none depends on the old version.
func (w Writer) Migrate(ctx context.Context, crd *apiextensionsv1.CustomResourceDefinition, kind kube.Kind, m *Migration) (requeue.Requeue, error) {
	hasRemoved := crd.Annotations[crdschema.AnnotationRemovedVersions] != ""
	hasStored := crdschema.IsConverted(crd) && len(crd.Status.StoredVersions) > 1
	if stored, _ := crdschema.ReadVersion(crd); !hasRemoved && !hasStored || stored.Name != kind.Version || !stored.Storage {
		*m = Migration{}
		return requeue.Requeue{}, nil
	}
	if identity := fmt.Sprint(crd.UID, crd.Generation); m.crd != identity {
		*m = Migration{crd: identity, since: time.Now()}
	}
	if wait := settleTime - time.Since(m.since); wait > 0 {
		return requeue.After(wait, requeue.StorageMigration), nil
	}
	next := crd.DeepCopy()
	if hasRemoved {
		// Someone may have used the version while it was being removed.
		if err := w.convertManagers(ctx, kind, crd, crd); err != nil {
			return requeue.Requeue{}, err
		}
		delete(next.Annotations, crdschema.AnnotationRemovedVersions)
		return requeue.Requeue{}, w.Clients.Typed.Update(ctx, next)
	}
	if err := w.rewriteBatch(ctx, kind, m); err != nil || len(m.pending) > 0 {
		return requeue.After(time.Millisecond, requeue.StorageMigration), err
	}
	next.Status.StoredVersions = []string{kind.Version}
	return requeue.Requeue{}, w.Clients.Typed.Status().Update(ctx, next)
}

// rewriteBatch has the server store the next facades as they read.
func (w Writer) rewriteBatch(ctx context.Context, kind kube.Kind, m *Migration) error {
	if m.pending == nil {
		listed := []*kube.Object{}
		err := w.Clients.Kube.Visit(ctx, kind, "", "", func(facade *kube.Object) bool {
			listed = append(listed, facade)
			return true
		})
		if err != nil {
			return fmt.Errorf("listing the facades to store in %s: %w", kind.Version, err)
		}
		m.pending = listed
	}
	for range min(migrationBatch, len(m.pending)) {
		if err := w.rewrite(ctx, kind, m.pending[0]); err != nil {
			return fmt.Errorf("storing %s in %s: %w", m.pending[0].Ref(), kind.Version, err)
		}
		m.pending = m.pending[1:]
	}
	return nil
}

// rewrite has the server store a facade as it reads. After a conflict, someone else's write has done the same.
func (w Writer) rewrite(ctx context.Context, kind kube.Kind, facade *kube.Object) error {
	_, err := w.Clients.Kube.PatchMetadata(ctx, kind, facade, map[string]any{})
	if apierrors.IsConflict(err) || kube.IsAbsent(err) {
		return nil
	}
	return err
}

// convertManagers moves the managedFields of the versions that next does not have to the version of kind.
// The API server refuses every apply to an object whose managedFields name a version that it cannot convert to.
func (w Writer) convertManagers(ctx context.Context, kind kube.Kind, current, next *apiextensionsv1.CustomResourceDefinition) error {
	converter, err := conversion.New(current)
	if err != nil {
		return err
	}
	isRemoved := func(entry metav1.ManagedFieldsEntry) bool {
		return !slices.ContainsFunc(crdschema.KindsOf(next), func(served kube.Kind) bool { return served.GroupVersion().String() == entry.APIVersion })
	}
	return w.Clients.Kube.VisitWithFields(ctx, kind, func(facade *kube.Object, entries []metav1.ManagedFieldsEntry) error {
		for slices.ContainsFunc(entries, isRemoved) {
			for i, entry := range entries {
				if isRemoved(entry) && converter != nil {
					entries[i].FieldsV1 = converter.ConvertFields(entry.FieldsV1, conversion.VersionOf(entry.APIVersion), facade.Object)
				}
				if isRemoved(entry) {
					entries[i].APIVersion = kind.GroupVersion().String()
				}
			}
			ref := facade.Ref()
			_, err := w.Clients.Kube.PatchMetadata(ctx, kind, facade, map[string]any{"managedFields": entries})
			if apierrors.IsConflict(err) {
				facade, entries, err = w.Clients.Kube.GetWithFields(ctx, kind, ref.Namespace, ref.Name)
			}
			if err != nil && !kube.IsAbsent(err) {
				return fmt.Errorf("moving the managedFields of %s to %s: %w", ref, kind.Version, err)
			}
		}
		return nil
	})
}
