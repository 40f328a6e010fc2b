package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/kube"
)

// Kind is a kind that the cluster serves, at its preferred version.
type Kind struct {
	kube.Kind
	// Facade says that a Composition serves the kind, or that Segue made its CRD.
	Facade bool
	// Generated says that Segue made its CRD, so its objects keep a status.
	Generated bool
	// aliases are the singular and the short names.
	aliases []string
}

// FullName is the plural and the group, which is also the name of a CRD.
func (k Kind) FullName() string { return k.GroupVersionResource().GroupResource().String() }

// Kinds is what a cluster serves, sorted by FullName.
type Kinds []Kind

// Kinds discovers the kinds that the cluster serves. An API group that does not answer is
// left out.
func (c *Cluster) Kinds(ctx context.Context) (Kinds, error) {
	lists, err := c.discovery.ServerPreferredResourcesWithContext(ctx)
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, fmt.Errorf("asking for the cluster's kinds: %w", err)
	}
	// A user may have permission to read facades but not to list Compositions.
	compositions, err := c.Compositions(ctx)
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	served := map[string]bool{}
	for _, composition := range compositions {
		served[crdschema.CRDName(composition.Spec)] = true
	}
	var kinds Kinds
	for _, list := range lists {
		version, err := schema.ParseGroupVersion(list.GroupVersion)
		if err != nil {
			continue
		}
		for _, resource := range list.APIResources {
			kind := Kind{
				Kind:    kube.Kind{GroupVersionKind: version.WithKind(resource.Kind), Resource: resource.Name, Namespaced: resource.Namespaced},
				aliases: append([]string{resource.SingularName}, resource.ShortNames...),
			}
			kind.Generated = slices.Contains(resource.Categories, "facades")
			kind.Facade = kind.Generated || served[kind.FullName()]
			kinds = append(kinds, kind)
		}
	}
	slices.SortFunc(kinds, func(a, b Kind) int { return strings.Compare(a.FullName(), b.FullName()) })
	return kinds, nil
}

// Facades returns the kinds of facades.
func (ks Kinds) Facades() Kinds {
	return slices.DeleteFunc(slices.Clone(ks), func(k Kind) bool { return !k.Facade })
}

// Find returns the kind with a group and a name.
func (ks Kinds) Find(kind schema.GroupKind) (Kind, bool) {
	i := slices.IndexFunc(ks, func(k Kind) bool { return k.GroupKind() == kind })
	if i >= 0 {
		return ks[i], true
	}
	return Kind{}, false
}

// Resolve finds the kind that a user means by a kind, a plural, a singular or a
// short name, in any case, and perhaps followed by .GROUP or .VERSION.GROUP. A
// facade's kind wins over another of the same name.
func (ks Kinds) Resolve(word string) (Kind, error) {
	matches := slices.DeleteFunc(slices.Clone(ks), func(k Kind) bool { return !k.matchesName(word) })
	if len(matches.Facades()) > 0 {
		matches = matches.Facades()
	}
	facades := ks.Facades()
	switch {
	case len(matches) == 1:
		return matches[0], nil
	case len(matches) > 1:
		return Kind{}, fmt.Errorf("%q can mean several kinds: write one of %s", word, matches.fullNames())
	case len(facades) == 0:
		return Kind{}, fmt.Errorf("the cluster has no kind %q, and no kind of facade yet: apply a Composition first", word)
	default:
		return Kind{}, fmt.Errorf("the cluster has no kind %q; its kinds of facade are %s", word, facades.fullNames())
	}
}

func (k Kind) matchesName(word string) bool {
	name, group, qualified := strings.Cut(strings.ToLower(word), ".")
	if name == "" || qualified && group != k.Group && group != k.Version+"."+k.Group {
		return false
	}
	return name == k.Resource || strings.EqualFold(name, k.Kind.Kind) || slices.Contains(k.aliases, name)
}

func (ks Kinds) fullNames() string {
	names := make([]string, len(ks))
	for i, kind := range ks {
		names[i] = kind.FullName()
	}
	return strings.Join(names, ", ")
}

// SplitTarget reads the arguments KIND/NAME, KIND NAME or KIND.
func SplitTarget(args []string) (kind, name string, err error) {
	parts := strings.Split(strings.Join(args, "/"), "/")
	switch {
	case len(args) == 0:
		return "", "", errors.New("name a facade as KIND/NAME")
	case len(parts) > 2 || slices.Contains(parts, ""):
		return "", "", fmt.Errorf("%q does not name one facade: write KIND/NAME, and give the namespace with -n", strings.Join(args, " "))
	case len(parts) == 1:
		return parts[0], "", nil
	}
	return parts[0], parts[1], nil
}
