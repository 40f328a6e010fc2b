package apply

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
)

// digestsKept is how many contents of one version of a chart a CRD remembers.
const digestsKept = 20

// chartRecord is what a CRD's annotation says of where it comes from.
type chartRecord struct {
	name, version string
	// digests has the CRD's present content first, and then the earlier ones of that version. Two
	// revisions with the same version of a chart would otherwise undo each other's updates without end.
	// An element "from:NAME" is no digest: it names a chart that the CRD was taken from.
	digests []string
}

func chartRecordOf(object *manifest.Object) chartRecord {
	return chartRecord{name: object.Chart.Name, version: object.Chart.Version, digests: []string{kube.Digest(object.Content)}}
}

func storedRecord(live *kube.Object) chartRecord {
	words := strings.Fields(live.Annotation(v1alpha1.AnnotationChart))
	if len(words) < 3 {
		return chartRecord{}
	}
	return chartRecord{name: words[0], version: words[1], digests: words[2:]}
}

// addTo returns a copy of a manifest that has the record.
func (r chartRecord) addTo(content map[string]any) map[string]any {
	content = maps.Clone(content)
	words := append([]string{r.name, r.version}, r.digests[:min(len(r.digests), digestsKept)]...)
	cloneField(cloneField(content, "metadata"), "annotations")[v1alpha1.AnnotationChart] = strings.Join(words, " ")
	return content
}

// compareVersion orders two records by their charts' versions. It returns 0 if either is no semver.
func (r chartRecord) compareVersion(other chartRecord) int {
	own, ownErr := semver.NewVersion(r.version)
	theirs, theirErr := semver.NewVersion(other.version)
	if ownErr != nil || theirErr != nil {
		return 0
	}
	return own.Compare(theirs)
}

// decideChartCRD decides for a CRD of a chart's crds directory that exists.
func decideChartCRD(object *manifest.Object, live *kube.Object, adoption v1alpha1.Adoption) Decision {
	own, stored := chartRecordOf(object), storedRecord(live)
	order, sameChart := own.compareVersion(stored), stored.name == own.name
	decision := leaveAlone(live)
	switch {
	case live.Deleting(), sameChart && (order < 0 || order == 0 && slices.Contains(stored.digests, own.digests[0])):
		return decision
	case !object.Chart.UpdatesCRDs:
		if sameChart && stored.digests[0] != own.digests[0] {
			decision.Note = fmt.Sprintf("the chart has changed %s, which stays as it is: with crdPolicy: Update it would be updated", object.Ref)
		}
		return decision
	case !sameChart && live.Label(plan.MemberLabel) != "":
		return Decision{Step: StepRefuse, Change: Unchanged, Refusal: fmt.Errorf("it is a facade's child, so the chart %s cannot update it: set crdPolicy to Create", own.name)}
	case !sameChart && stored.name != "" && adoption == v1alpha1.AdoptionIfUnowned && slices.Contains(stored.digests, "from:"+own.name):
		return decision // two charts that may both adopt it would take it from each other without end
	case !sameChart && adoption != v1alpha1.AdoptionIfUnowned:
		return Decision{Step: StepRefuse, Change: Unchanged, Refusal: fmt.Errorf(
			"it is not recorded as coming from the chart %s: set adoption to IfUnowned if that chart is to update it, or else crdPolicy to Create", own.name)}
	}
	for _, earlier := range stored.digests {
		if sameChart && order == 0 || strings.HasPrefix(earlier, "from:") {
			own.digests = append(own.digests, earlier)
		}
	}
	if !sameChart && stored.name != "" {
		own.digests = append(own.digests, "from:"+stored.name)
	}
	content := withMetadata(withStoredVersions(own.addTo(object.Content), live), "resourceVersion", live.GetResourceVersion())
	return Decision{Step: StepUpdateCRD, Action: Updated, Change: Updated, Content: content}
}

// withStoredVersions adds to a CRD's manifest the versions that it lacks, and in which objects may be
// stored. It changes the manifest's top-level map.
func withStoredVersions(content map[string]any, live *kube.Object) map[string]any {
	spec := cloneField(content, "spec")
	stored, _, _ := unstructured.NestedStringSlice(live.Object, "status", "storedVersions")
	liveVersions, _, _ := unstructured.NestedSlice(live.Object, "spec", "versions")
	rendered, _ := spec["versions"].([]any)
	nameOf := func(version any) string {
		fields, _ := version.(map[string]any)
		name, _ := fields["name"].(string)
		return name
	}
	for _, version := range liveVersions {
		if slices.Contains(stored, nameOf(version)) && !slices.ContainsFunc(rendered, func(other any) bool { return nameOf(other) == nameOf(version) }) {
			version.(map[string]any)["storage"] = false
			appendTo(spec, "versions", version)
		}
	}
	return content
}
