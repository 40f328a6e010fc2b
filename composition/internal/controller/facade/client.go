package facade

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
)

// facadeClient reads the facade itself, and sets its finalizer.
type facadeClient struct {
	client kube.Interface
}

// confirm fails unless the cached facade is the stored one. The caches of facades and of
// Plans run apart, and the garbage collector changes both.
func (c facadeClient) confirm(ctx context.Context, s *Scope) error {
	stored, err := c.client.Get(ctx, s.Kind, s.Request.Ref.Namespace, s.Request.Ref.Name)
	if err != nil {
		return fmt.Errorf("reading the facade: %w", err)
	}
	if (stored == nil) != (s.Facade == nil) || stored != nil && stored.GetResourceVersion() != s.Facade.GetResourceVersion() {
		return kube.ErrStale
	}
	return nil
}

func (c facadeClient) addFinalizer(ctx context.Context, s *Scope) error {
	finalizers := append(s.Facade.GetFinalizers(), v1alpha1.Finalizer)
	updated, err := c.client.PatchMetadata(ctx, s.Kind, s.Facade, map[string]any{"finalizers": finalizers})
	if err != nil {
		return staleIfChanged(fmt.Errorf("adding the finalizer to the facade: %w", err))
	}
	return recordFacadeWrite(s, updated)
}

func (c facadeClient) removeFinalizer(ctx context.Context, s *Scope) error {
	facade := s.Facade
	if s.comesFromKro() {
		var err error
		facade, err = c.removeKroFinalizer(ctx, s)
		if err != nil {
			return err
		}
	}
	if err := c.client.RemoveFinalizer(ctx, s.Kind, facade, v1alpha1.Finalizer); err != nil {
		return fmt.Errorf("removing the finalizer from the facade: %w", err)
	}
	return nil
}

// staleIfChanged marks the error of a write that required the facade to be unchanged.
func staleIfChanged(err error) error {
	if apierrors.IsConflict(err) || kube.IsAbsent(err) {
		return kube.Stale(err)
	}
	return err
}

// recordFacadeWrite puts the reply to a write into the cache and the scope.
func recordFacadeWrite(s *Scope, reply *kube.Object) error {
	updated, err := s.Request.Reader.RecordWrite(s.Kind, reply)
	if err != nil {
		return err
	}
	s.Facade = updated
	return nil
}
