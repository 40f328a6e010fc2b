package composition

import (
	"cmp"
	"context"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/controller/store"
	"github.com/segue-project/segue/composition/internal/conversion"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/requeue"
)

// connect keeps the conversion of the served kind working, whatever is wrong with the spec. It comes
// before any step that reads facades, since those may need a conversion.
func (k kinds) connect(ctx context.Context, s *scope) (requeue.Requeue, error) {
	crd, err := versionedCRD(ctx, s, cmp.Or(s.composition.Status.CRD, s.crdName))
	if crd == nil {
		return requeue.Requeue{}, s.reportReadError(err)
	}
	next, err := k.crds.Connect(ctx, crd)
	return next, s.reportVersionError(err)
}

// migrate brings the stored facades to the version that the CRD has now.
func (k kinds) migrate(ctx context.Context, s *scope) (requeue.Requeue, error) {
	if s.kind == nil {
		return requeue.Requeue{}, nil
	}
	crd, err := versionedCRD(ctx, s, s.crdName)
	if crd == nil {
		return requeue.Requeue{}, s.reportReadError(err)
	}
	next, err := k.crds.Migrate(ctx, crd, *s.kind, &s.memo.migration)
	if err != nil {
		return requeue.Requeue{}, s.reportVersionError(err)
	}
	return next, nil
}

// versionedCRD returns a CRD that Segue converts, or has converted until just now. For any other it returns nil.
func versionedCRD(ctx context.Context, s *scope, name string) (*apiextensionsv1.CustomResourceDefinition, error) {
	if s.request.Reader.CRD(name) == nil {
		return nil, nil
	}
	object, err := s.request.Reader.Fetch(ctx, kube.CRDs, "", name)
	if object == nil || object.Annotation(conversion.AnnotationRules)+object.Annotation(crdschema.AnnotationRemovedVersions) == "" {
		return nil, err
	}
	return store.Decode[*apiextensionsv1.CustomResourceDefinition](object)
}

// reportVersionError is reportReadError for the upkeep of a kind's versions.
func (s *scope) reportVersionError(err error) error {
	if err == nil || requeue.IsRace(err) {
		return err
	}
	s.addFailedRequest(v1alpha1.ReasonCreateFacadeCRDFailed, err)
	return nil
}
