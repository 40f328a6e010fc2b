package crdschema

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
)

// VersionsByRevision maps the name of each revision to the version that it reads.
func VersionsByRevision(revisions []*v1alpha1.CompositionRevision) map[string]string {
	reads := map[string]string{}
	for _, revision := range revisions {
		reads[revision.Name] = VersionOf(revision.Spec.Content)
	}
	return reads
}

// RemovedVersions names the versions that an update takes from a CRD.
func RemovedVersions(current, next *apiextensionsv1.CustomResourceDefinition) (names []string) {
	for _, version := range current.Spec.Versions {
		if versionIndex(next, version.Name) < 0 {
			names = append(names, version.Name)
		}
	}
	return names
}

// StoredVersionError says that an edit removes a version in which facades may be stored.
type StoredVersionError struct{ crd, version string }

func (e *StoredVersionError) Error() string {
	return fmt.Sprintf("the edit is not applied, because facades may be stored in %s: list it in schema.previousVersions until it has left status.storedVersions of the CRD %s. Segue migrates the facades itself", e.version, e.crd)
}

// versionChange checks an update of a CRD that Segue converts, before or afterwards. What it finds
// cannot be allowed by an annotation, unless it is a change to the schema of one version.
type versionChange struct {
	// before and after are nil while the CRD has no conversion.
	before, after *versions
	// read is the version in which the facades are given.
	read    string
	removed []string
	// reads maps revisions to their versions.
	reads map[string]string
	// others holds the changes to the schemas of the versions in which the facades are not given.
	others map[string]*Evolution
}

// evolveVersions is NewEvolution for a CRD that Segue converts, before or after the update. It
// returns an Evolution even if no schema changes.
func evolveVersions(current, next *apiextensionsv1.CustomResourceDefinition, request Request) (*Evolution, error) {
	read, _ := ReadVersion(current)
	change := &versionChange{read: read.Name, removed: RemovedVersions(current, next), reads: request.Revisions, others: map[string]*Evolution{}}
	for _, name := range change.removed {
		if name == read.Name || slices.Contains(current.Status.StoredVersions, name) {
			return nil, &StoredVersionError{current.Name, name}
		}
	}
	var err error
	change.before, err = versionsOf(current)
	if err != nil {
		return nil, err
	}
	change.after, err = versionsOf(next)
	if err != nil {
		return nil, err
	}
	whole := &Evolution{}
	for _, version := range current.Spec.Versions {
		at := versionIndex(next, version.Name)
		if at < 0 {
			continue
		}
		evolution, err := NewEvolution(version, next.Spec.Versions[at], request.Allowed)
		switch {
		case err != nil:
			return nil, err
		case evolution != nil && version.Name == read.Name:
			whole = evolution
		case evolution != nil && change.before != nil:
			change.others[version.Name] = evolution
		}
	}
	whole.versions = change
	return whole, nil
}

func (c *versionChange) judge(facades []*kube.Object) (breaks Breaks) {
	found := map[string]*Break{}
	for _, facade := range facades {
		if problem := c.check(facade); problem != nil {
			if found[problem.path] == nil {
				found[problem.path] = &Break{Path: problem.path, What: problem.what, Final: true}
			}
			found[problem.path].Facades = append(found[problem.path].Facades, facade)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(found)) {
		breaks = append(breaks, *found[path])
	}
	for _, version := range slices.Sorted(maps.Keys(c.others)) {
		var converted []*kube.Object
		for _, facade := range facades {
			if result, err := c.before.converter.Convert(facade.Object, version); err == nil {
				converted = append(converted, &kube.Object{Unstructured: &unstructured.Unstructured{Object: result.Object}})
			}
		}
		for _, each := range c.others[version].Judge(converted).Breaks {
			each.What = "of " + version + " " + each.What
			breaks = append(breaks, each)
		}
	}
	return breaks
}

// check says why one facade stands in the way.
func (c *versionChange) check(facade *kube.Object) *unfit {
	inUse := c.versionsInUse(facade)
	for _, version := range c.removed {
		if slices.Contains(inUse, version) {
			return &unfit{version, "is removed, and a revision that is in use reads it"}
		}
		if c.before != nil {
			if failure := c.before.converter.Unconverted(facade.Object); failure != nil && failure.Version() == version {
				return &unfit{failure.Field(), "of " + version + " " + failure.What()}
			}
		}
	}
	if c.after == nil {
		return nil
	}
	object := c.after.shapes[c.read].Read(facade).Object
	if current := c.after.converter.Current(); current != c.read {
		var problem *unfit
		if object, problem = c.after.convert(object, current); problem != nil {
			return problem
		}
		inUse = append(inUse, c.read)
	}
	for _, version := range inUse {
		if version != c.after.converter.Current() && c.after.shapes[version] != nil {
			if _, problem := c.after.convert(object, version); problem != nil {
				return problem
			}
		}
	}
	return nil
}

// versionsInUse lists the versions of the revisions that a facade is on, is on its way to, or is pinned to.
func (c *versionChange) versionsInUse(facade *kube.Object) (inUse []string) {
	desired, _, _ := unstructured.NestedString(facade.Object, "status", "composition", "desiredRevision")
	installed, _, _ := unstructured.NestedString(facade.Object, "status", "composition", "installedRevision")
	for _, name := range []string{desired, installed, strings.TrimSpace(facade.Annotation(v1alpha1.AnnotationRevision))} {
		if version := c.reads[name]; version != "" && !slices.Contains(inUse, version) {
			inUse = append(inUse, version)
		}
	}
	return inUse
}
