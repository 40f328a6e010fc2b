package kube

import "k8s.io/apimachinery/pkg/runtime/schema"

// FindServed looks a kind up among those that one API group serves. If gvk has no version,
// it returns the first in the list. Its only error is an *UnknownKindError, which lists the
// versions that would do.
func FindServed(served []Kind, gvk schema.GroupVersionKind) (Kind, error) {
	var versions []string
	for _, kind := range served {
		if kind.Kind != gvk.Kind {
			continue
		}
		if gvk.Version == "" || gvk.Version == kind.Version {
			return kind, nil
		}
		versions = append(versions, kind.Version)
	}
	return Kind{}, &UnknownKindError{Kind: gvk, Served: versions}
}
