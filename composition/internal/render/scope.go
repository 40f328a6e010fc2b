package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/redact"
)

// Contribution is what one stage passes on to the stages that depend on it.
type Contribution struct {
	Stage  string
	Output *Output
	// Live holds the live object for each of Output.Objects, or nil where it is not known. For
	// an onDelete stage to see, it goes on with the children that the stage has not rendered.
	Live []*kube.Object
}

// TeachSecrets records the Secret values that the stage passes on.
func (c Contribution) TeachSecrets(secrets *redact.Secrets) {
	for _, secret := range c.Output.fetchedSecrets {
		secrets.Learn(secret)
	}
	for i, live := range c.Live {
		if live == nil {
			continue
		}
		secrets.Learn(live.Object)
		if len(c.Output.Generated) > 0 && i < len(c.Output.Objects) {
			secrets.LearnGenerated(c.Output.Objects[i].Content, live.Object, c.Output.Generated)
		}
	}
}

// Scope is what a stage sees of other stages. It never changes.
type Scope struct {
	contributions []Contribution
	// values and stages are the template variables of those names.
	values, stages map[string]any
	// givenBy names the stage that first gave each key of values.
	givenBy map[string]string
}

// NewScope joins contributions that are in the order of their stages. Where two objects have
// the same kind and name, the first stays.
func NewScope(contributions []Contribution) Scope {
	s := Scope{contributions: contributions, values: map[string]any{}, stages: map[string]any{}, givenBy: map[string]string{}}
	byKind := map[string]map[string]any{}
	for _, contribution := range contributions {
		for key, value := range contribution.Output.Values {
			s.values[key] = value
			s.givenBy[key] = contribution.Stage
		}
		objects := make([]any, 0, len(contribution.Live))
		for _, object := range contribution.Live {
			if object == nil {
				continue
			}
			objects = append(objects, object.Object)
			key := KindKey(object.GetKind())
			if byKind[key] == nil {
				byKind[key] = s.openKind(key, contribution.Stage)
			}
			if _, taken := byKind[key][object.GetName()]; !taken {
				byKind[key][object.GetName()] = object.Object
			}
		}
		s.stages[contribution.Stage] = objects
	}
	return s
}

// openKind returns the map of values that takes the objects of a kind. A getter may have
// given a value of that name. If it is a map, the objects join it, and otherwise it wins.
func (s Scope) openKind(key, stage string) map[string]any {
	objects := map[string]any{}
	if _, taken := s.givenBy[key]; !taken {
		s.givenBy[key] = stage
		s.values[key] = objects
	} else if fetched, isMap := s.values[key].(map[string]any); isMap {
		maps.Copy(objects, fetched)
		s.values[key] = objects
	}
	return objects
}

// secrets returns the Secret values that the scope's stages pass on.
func (s Scope) secrets() *redact.Secrets {
	secrets := &redact.Secrets{}
	for _, contribution := range s.contributions {
		contribution.TeachSecrets(secrets)
	}
	return secrets
}

// KindKey returns the key of values under which the objects of a kind are.
func KindKey(kind string) string { return strings.ToLower(kind) }

// CheckValues refuses a key of values that the scope has already.
func (s Scope) CheckValues(values map[string]any) *diag.Diagnostic {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if stage, taken := s.givenBy[key]; taken {
			err := fmt.Errorf("values.%s is also given by stage %q: rename one of them", key, stage)
			return diag.Terminal(diag.DuplicateValue, v1alpha1.ReasonDuplicateValueKey, err)
		}
	}
	return nil
}
