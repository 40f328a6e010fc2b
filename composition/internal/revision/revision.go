// Package revision names the revisions of a Composition, and chooses the one that a
// facade is to run. It makes no request.
//
// Its invariants:
//   - A revision's name follows from its spec alone, the same in every release.
//   - A choice depends only on the revisions, the facade's annotations and its Plan.
//   - A facade whose annotations cannot be met stays where it is.
package revision

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
)

// defaultHistoryLimit is how many revisions are kept beside the current one.
const defaultHistoryLimit = 10

// Name returns the name of the revision with a spec. It hashes the decoded JSON, in
// which the order of keys and fields that are not set make no difference.
func Name(spec v1alpha1.CompositionRevisionSpec) string {
	var decoded map[string]any
	encoded, _ := json.Marshal(spec) // the API's types always encode
	_ = json.Unmarshal(encoded, &decoded)
	suffix := "-" + kube.Digest(decoded)[:10]
	stem := spec.Composition[:min(len(spec.Composition), validation.DNS1123SubdomainMaxLength-len(suffix))]
	return strings.TrimRight(stem, ".-") + suffix
}

// Catalog is the revisions of one Composition and CRD. It never changes.
type Catalog struct {
	// revisions has the current one first.
	revisions []*v1alpha1.CompositionRevision
	admitted  map[v1alpha1.FacadeName]bool
}

// NewCatalog picks a Composition's revisions for a CRD out of any.
func NewCatalog(composition *v1alpha1.Composition, crd string, all []*v1alpha1.CompositionRevision) *Catalog {
	c := &Catalog{admitted: map[v1alpha1.FacadeName]bool{}}
	for _, r := range all {
		if r.Spec.Composition == composition.Name && r.Spec.CRD == crd {
			c.revisions = append(c.revisions, r)
		}
	}
	slices.SortFunc(c.revisions, func(a, b *v1alpha1.CompositionRevision) int {
		return cmp.Or(cmp.Compare(b.Rollout.Sequence, a.Rollout.Sequence), strings.Compare(a.Name, b.Name))
	})
	current := c.Current()
	if current != nil {
		for _, admission := range current.Rollout.Admitted {
			c.admitted[admission.FacadeName] = !suspended(current.Rollout, admission.FacadeName)
		}
	}
	return c
}

// suspended says whether a pause or a halt holds an admitted facade back. The admission
// stays, so a facade that has already started still counts against maxInProgress. A facade
// that failed by not starting in time is not held back, since only moving can clear that
// failure.
func suspended(state v1alpha1.RolloutState, facade v1alpha1.FacadeName) bool {
	return state.Phase == v1alpha1.RolloutPaused || state.Phase == v1alpha1.RolloutHalted &&
		!slices.ContainsFunc(state.Failures, func(f v1alpha1.FacadeFailure) bool { return f.FacadeName == facade })
}

// All returns the revisions, the current one first. The caller must not change them.
func (c *Catalog) All() []*v1alpha1.CompositionRevision { return c.revisions }

// Same says whether two catalogs are of the same stored objects.
func (c *Catalog) Same(other *Catalog) bool {
	return slices.Equal(c.revisions, other.revisions)
}

// Get returns a revision, or nil.
func (c *Catalog) Get(name string) *v1alpha1.CompositionRevision {
	return first(c.revisions, func(r *v1alpha1.CompositionRevision) bool { return r.Name == name })
}

// Current returns the revision of the last valid spec, or nil.
func (c *Catalog) Current() *v1alpha1.CompositionRevision {
	if len(c.revisions) == 0 {
		return nil
	}
	return c.revisions[0]
}

// Stable returns the revision that new facades start on: the last to have completed
// its rollout.
func (c *Catalog) Stable() *v1alpha1.CompositionRevision {
	if len(c.revisions) == 0 {
		return nil
	}
	return slices.MaxFunc(c.revisions, func(a, b *v1alpha1.CompositionRevision) int {
		return cmp.Compare(a.Rollout.Completed, b.Rollout.Completed)
	})
}

// Like returns the newest revision that differs from a spec only in the digests of what
// its stages fetch, or nil. The caller reuses those digests, so that a tag which has moved
// does not make a new revision when the controller restarts.
func (c *Catalog) Like(spec v1alpha1.CompositionRevisionSpec) *v1alpha1.CompositionRevision {
	want := Name(withoutDigests(spec))
	for _, r := range c.revisions {
		if Name(withoutDigests(r.Spec)) == want {
			return r
		}
	}
	return nil
}

func withoutDigests(spec v1alpha1.CompositionRevisionSpec) v1alpha1.CompositionRevisionSpec {
	resolved := spec.Resolved
	spec.Resolved = nil
	for _, stage := range resolved {
		stage.Digest = ""
		if stage.Configuration != nil {
			spec.Resolved = append(spec.Resolved, stage)
		}
	}
	return spec
}

// CheckVersion refuses a revision whose version another one has.
func (c *Catalog) CheckVersion(name, version string) error {
	if version == "" || c.Get(name) != nil {
		return nil
	}
	wanted, err := semver.NewVersion(version)
	if err != nil {
		return fmt.Errorf("version: %q is not a semantic version, such as 1.4.0: %w", version, err)
	}
	for _, r := range c.revisions {
		taken := versionOf(r)
		if taken != nil && taken.Equal(wanted) {
			return fmt.Errorf("version: the revision %s has the version %s and other content: raise the version; "+
				"if a configuration has changed, change it back, and give the new one a new name", r.Name, r.Spec.Version)
		}
	}
	return nil
}

func versionOf(r *v1alpha1.CompositionRevision) *semver.Version {
	if r == nil {
		return nil
	}
	version, _ := semver.NewVersion(r.Spec.Version) // nil for a revision without one
	return version
}

// Spare returns the revisions that may be deleted: those beyond the limit or already
// terminating, unless they are current, stable or in use.
func (c *Catalog) Spare(limit *int32, used map[string]bool) []*v1alpha1.CompositionRevision {
	kept := defaultHistoryLimit
	if limit != nil {
		kept = int(*limit)
	}
	var spare []*v1alpha1.CompositionRevision
	for i, r := range c.revisions {
		if (i > kept || r.DeletionTimestamp != nil) && i > 0 && r != c.Stable() && !used[r.Name] {
			spare = append(spare, r)
		}
	}
	return spare
}

// AllStages returns the stages of a content, followed by its onDelete stages. A stage's index is
// its place in this list.
func AllStages(content v1alpha1.Content) []v1alpha1.Stage {
	return slices.Concat(content.Expanders, content.OnDelete)
}

// Stages lists the names of a revision's stages, in order, without the onDelete stages.
func Stages(r *v1alpha1.CompositionRevision) []string {
	names := make([]string, len(r.Spec.Expanders))
	for i, stage := range r.Spec.Expanders {
		names[i] = stage.Name
	}
	return names
}
