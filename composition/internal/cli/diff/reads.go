package diff

import (
	"encoding/json"
	"reflect"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/render"
	"github.com/segue-project/segue/expanders"
)

// readPaths is what a stage or an output reads under values and stages.
type readPaths struct {
	paths [][]string
	// anything says that the paths are not all that it reads.
	anything bool
}

// overlap says whether one of the reads lies within a path, or holds it.
func (p readPaths) overlap(path ...string) bool {
	return p.anything || slices.ContainsFunc(p.paths, func(read []string) bool {
		n := min(len(read), len(path))
		return slices.Equal(read[:n], path[:n])
	})
}

// valuesOf says whether the reads may include a value that a stage passes on.
func (p readPaths) valuesOf(stage *stageRun) bool {
	// There is no telling which values a skipped stage would give.
	return p.overlap("stages", stage.Name) || stage.skipped && p.overlap("values") ||
		slices.ContainsFunc(stage.valueKeys, func(key string) bool { return p.overlap("values", key) })
}

// object says whether the reads may include an applied object, or one of its fields.
func (p readPaths) object(e *effect, field ...string) bool {
	return p.overlap("stages", e.stage.Name) || p.overlap(append(valuePath(e), field...)...)
}

// missingField says whether one of the reads is of a field that a new object does not have yet.
func (p readPaths) missingField(e *effect) bool {
	path := valuePath(e)
	return e.created && slices.ContainsFunc(p.paths, func(read []string) bool {
		if len(read) <= len(path) || !slices.Equal(read[:len(path)], path) {
			return false
		}
		_, found, err := unstructured.NestedFieldNoCopy(e.live.Object, read[len(path):]...)
		return !found && err == nil
	})
}

func valuePath(e *effect) []string {
	return []string{"values", render.KindKey(e.object.Ref.Kind), e.object.Name}
}

var namesStatus = regexp.MustCompile(`(\b|\\n)status\b`)

// mayReadStatus says whether a stage may read an object's status. It searches the stage's text,
// since the known reads end at the first list or computed key. A stage that reads a status
// without naming it reads the whole object, which a probe shows.
func (c *compiled) mayReadStatus(stage *compiler.Stage) bool {
	_, described := stage.Program.(expanders.Describer)
	text, _ := json.Marshal(c.revision.Spec.Expanders[stage.Index]) // the API's types always encode
	for _, resolved := range c.revision.Spec.Resolved {
		if resolved.Name != stage.Name {
			continue
		}
		if resolved.Configuration != nil {
			text = append(text, resolved.Configuration.Raw...)
		}
		// A chart that was fetched has text of its own.
		described = described && (resolved.Digest == "" || stage.Description.ReadsKnown)
	}
	return !described || namesStatus.Match(text)
}

// mayHaveStatus is false only for the built-in kinds that have none.
func mayHaveStatus(kind kube.Kind) bool {
	typed, err := scheme.Scheme.New(kind.GroupVersionKind)
	return err != nil || reflect.ValueOf(typed).Elem().FieldByName("Status").IsValid()
}
