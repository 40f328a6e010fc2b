package composition

import (
	"context"
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/controller/crds"
	"github.com/segue-project/segue/composition/internal/controller/store"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/requeue"
)

// kinds makes sure that the API server serves a Composition's kind, and reads its schema.
type kinds struct {
	crds      crds.Writer
	revisions *store.Revisions
	publisher publisher
}

// stayWithFacades keeps a Composition that was edited to another kind on the one that it
// serves, for as long as that has facades.
func (k kinds) stayWithFacades(ctx context.Context, s *scope) (requeue.Requeue, error) {
	serving := crdschema.Leaving(s.composition)
	if serving == "" {
		return requeue.Requeue{}, nil
	}
	problem := k.crds.CheckLeaving(ctx, s.request.Reader, serving)
	if problem != nil {
		s.crdName = serving
		s.addProblem(problem)
	}
	return requeue.Requeue{}, nil
}

// define writes the CRD of a Composition that has a schema, and is valid throughout.
func (k kinds) define(ctx context.Context, s *scope) (requeue.Requeue, error) {
	if !crdschema.Defines(s.composition.Spec) || s.problem() != nil {
		return requeue.Requeue{}, nil //nolint:nilerr // The status reports it.
	}
	if s.composition.DeletionTimestamp != nil && s.request.Reader.CRD(s.crdName) == nil {
		return requeue.Requeue{}, nil
	}
	crd, err := crdschema.ForComposition(s.composition.Spec)
	if err != nil {
		s.addProblem(crdschema.Diagnose(err))
		return requeue.Requeue{}, nil
	}
	problem := k.crds.Ensure(ctx, s.request.Reader, crdschema.Request{
		Author: s.request.Ref, Desired: crd, Allowed: crdschema.Allowed(s.composition.Annotations),
		Revisions: crdschema.VersionsByRevision(s.catalog(k.revisions).All()), TakeOverFrom: s.composition.Spec.TakeOverFrom,
	})
	if problem != nil && problem.Requeue.Soon && !s.request.RacePersists {
		return problem.Requeue, nil
	}
	s.addProblem(problem)
	return requeue.Requeue{}, nil
}

// establish finds the kind to serve. If its CRD is not established, the serving stops.
func (k kinds) establish(ctx context.Context, s *scope) (requeue.Requeue, error) {
	if s.kindTaken {
		return requeue.Requeue{}, nil
	}
	kind, problem := crds.EstablishedKind(s.request.Reader, s.crdName)
	if problem == nil {
		return requeue.Requeue{}, useKind(ctx, s, kind)
	}
	k.publisher.withdraw(s)
	wasDefined := s.problem() == nil && crdschema.Defines(s.composition.Spec) && s.composition.DeletionTimestamp == nil
	if wasDefined && problem.Reason == v1alpha1.ReasonMissingFacadeCRD {
		// The CRD exists, and only one of its two caches shows that yet.
		return requeue.Soon(requeue.WriteNotCached), nil
	}
	s.addProblem(problem)
	return requeue.Requeue{}, nil
}

// follow finds the kind that the default shard serves, by the Composition's status.
func (k kinds) follow(ctx context.Context, s *scope) (requeue.Requeue, error) {
	s.crdName = s.composition.Status.CRD
	kind, problem := crds.EstablishedKind(s.request.Reader, s.crdName)
	if problem != nil {
		k.publisher.withdraw(s)
		return requeue.Requeue{}, nil //nolint:nilerr // The status reports it.
	}
	if _, err := resolveSpec(ctx, s); err != nil {
		return requeue.Requeue{}, err
	}
	return requeue.Requeue{}, useKind(ctx, s, kind)
}

// useKind puts a kind into the scope, once its facades are read with its present schema. So
// no facade meets a new program in the shape that an older CRD gave it.
func useKind(ctx context.Context, s *scope, kind kube.Kind) error {
	if err := readShape(ctx, s, kind); err != nil {
		return s.reportReadError(err)
	}
	if err := s.request.Reader.ReadAs(kind.GroupKind(), s.memo.shape.Generation, s.memo.shape.Read); err != nil {
		return err
	}
	s.kind = &kind
	s.api.ClusterScoped = !kind.Namespaced
	return nil
}

// readAPI returns the kind that the stages are checked against: the one that the Composition
// defines, or else the cluster's. Later steps report a CRD that is missing or not valid.
func readAPI(ctx context.Context, s *scope) (compiler.API, error) {
	api := compiler.APIOf(s.crdName, nil)
	if crdschema.Defines(s.composition.Spec) {
		if crd, err := crdschema.ForComposition(s.composition.Spec); err == nil {
			api = compiler.APIOf(s.crdName, crd)
		}
		return api, nil
	}
	kind, notEstablished := crds.EstablishedKind(s.request.Reader, s.crdName)
	if notEstablished != nil {
		return api, nil //nolint:nilerr // A later step reports it.
	}
	if err := readShape(ctx, s, kind); err != nil {
		return api, s.reportReadError(err)
	}
	api.Schema = s.memo.shape.OpenAPI
	api.ClusterScoped = !kind.Namespaced
	return api, nil
}

// readShape brings the memo's shape up to date with the CRD.
func readShape(ctx context.Context, s *scope, kind kube.Kind) error {
	object, err := s.request.Reader.Fetch(ctx, kube.CRDs, "", s.crdName)
	if err != nil {
		return err
	} else if object == nil {
		return kube.ErrStale // the kind came from another cache of CRDs
	}
	version := fmt.Sprint(object.GetUID(), object.GetGeneration(), kind.Version)
	if version == s.memo.crdVersion {
		return nil
	}
	crd, err := store.Decode[*apiextensionsv1.CustomResourceDefinition](object)
	if err != nil {
		return err
	}
	shape, err := crdschema.ShapeOf(crd, kind.Version)
	if err != nil {
		return kube.Stale(err)
	}
	s.memo.shape = shape
	s.memo.crdVersion = version
	return nil
}
