package pipeline

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/expanders"
)

// canary is the value of the model's Secret, which some objects copy.
const canary = "canary-6f1d0c9b2a"

// model is a random Composition. It says what is wanted without any of Segue's code.
type model struct {
	random *rand.Rand
	stages []*modelStage
	serial int
}

type modelStage struct {
	name    string
	objects []modelObject
	// dependsOn is nil for a stage that depends on every earlier one.
	dependsOn []*modelStage
	gate      v1alpha1.StageGate
}

// modelObject is a ConfigMap.
type modelObject struct {
	name    string
	version int
	// gated says that it is healthy only once the test has opened it.
	gated bool
	// secret says that it holds the canary.
	secret bool
	// follows, if set, names an object. This one is rendered only while an ancestor has that
	// one at a version of this parity, and then copies its value.
	follows string
	parity  int
}

// wantedObject is an object as it is once its ancestors are healthy.
type wantedObject struct {
	stage, value string
	gated        bool
}

func (m *model) newName(prefix string) string {
	m.serial++
	return fmt.Sprintf("%s%d", prefix, m.serial)
}

// ancestors returns the stages that one depends on, directly or not. Some may come twice.
func (m *model) ancestors(name string) []*modelStage {
	at := slices.IndexFunc(m.stages, func(stage *modelStage) bool { return stage.name == name })
	if m.stages[at].dependsOn == nil {
		return m.stages[:at]
	}
	all := slices.Clone(m.stages[at].dependsOn)
	for _, parent := range m.stages[at].dependsOn {
		all = append(all, m.ancestors(parent.name)...)
	}
	return all
}

// keepValid drops the edges to stages that are gone, and the reads outside a stage's ancestors.
func (m *model) keepValid() {
	for i, stage := range m.stages {
		stage.dependsOn = slices.DeleteFunc(stage.dependsOn, func(other *modelStage) bool { return !slices.Contains(m.stages[:i], other) })
		for j, object := range stage.objects {
			hasIt := func(ancestor *modelStage) bool {
				return slices.ContainsFunc(ancestor.objects, func(other modelObject) bool { return other.name == object.follows })
			}
			if !slices.ContainsFunc(m.ancestors(stage.name), hasIt) {
				stage.objects[j].follows = ""
			}
		}
	}
}

// edit makes one random change.
func (m *model) edit() {
	defer m.keepValid()
	if len(m.stages) < 2 {
		m.stages = append(m.stages, &modelStage{name: m.newName("stage")})
		return
	}
	at := m.random.IntN(len(m.stages))
	stage, other := m.stages[at], m.stages[m.random.IntN(len(m.stages))]
	choice := m.random.IntN(17)
	switch {
	case choice == 16:
		stage.gate = []v1alpha1.StageGate{v1alpha1.GateAlways, v1alpha1.GateOnChange}[m.random.IntN(2)]
	case choice == 15:
		stage.dependsOn = nil
	case choice >= 13:
		stage.dependsOn = slices.DeleteFunc(append([]*modelStage{}, m.stages[:at]...), func(*modelStage) bool { return m.random.IntN(2) == 0 })
	case choice == 0 && len(m.stages) < 5:
		m.stages = slices.Insert(m.stages, at, &modelStage{name: m.newName("stage")})
	case choice == 1:
		m.stages = slices.Delete(m.stages, at, at+1)
	case choice == 2:
		stage.name = m.newName("stage")
	case choice <= 5 || len(stage.objects) == 0:
		object := modelObject{name: m.newName("object"), version: m.random.IntN(2), gated: m.random.IntN(3) == 0, secret: m.random.IntN(3) == 0}
		if len(other.objects) > 0 && m.random.IntN(2) == 0 {
			object.follows = other.objects[m.random.IntN(len(other.objects))].name
		}
		stage.objects = append(stage.objects, object)
	case choice == 6:
		stage.objects = stage.objects[1:]
	case choice <= 8 && at+1 < len(m.stages) && len(m.stages[at+1].objects) > 0:
		// The object moves to a new last stage, which renders it only once an object in between has changed.
		followed := &m.stages[at+1].objects[0]
		followed.version++
		moved := stage.objects[0]
		moved.follows = followed.name
		moved.parity = followed.version % 2
		stage.objects = stage.objects[1:]
		m.stages = append(m.stages, &modelStage{name: m.newName("stage"), objects: []modelObject{moved}})
	case choice <= 10:
		moved := stage.objects[0]
		stage.objects = stage.objects[1:]
		other.objects = append(slices.Clone(other.objects), moved)
	default:
		stage.objects[m.random.IntN(len(stage.objects))].version++
	}
}

// value returns an object's value, given that of the object which it follows, and whether
// the object is rendered.
func (o modelObject) value(followed string) (string, bool) {
	value := fmt.Sprintf("%s-%d", followed, o.version)
	return value, o.follows == "" || followed != "" && int(followed[len(followed)-1]-'0')%2 == o.parity
}

// wanted returns the objects that the Composition renders in the end.
func (m *model) wanted() map[string]wantedObject {
	wanted := map[string]wantedObject{}
	for _, stage := range m.stages {
		for _, object := range stage.objects {
			if value, rendered := object.value(wanted[object.follows].value); rendered {
				wanted[object.name] = wantedObject{stage: stage.name, value: value, gated: object.gated}
			}
		}
	}
	return wanted
}

// declared returns the stages of the Composition. The first makes the Secret.
func (m *model) declared() []v1alpha1.Stage {
	stages := []v1alpha1.Stage{{Name: "secret", Type: "model", Template: "secret"}}
	for _, stage := range m.stages {
		declared := v1alpha1.Stage{Name: stage.name, Type: "model", Template: stage.name, Gate: stage.gate}
		if stage.dependsOn != nil {
			names := []string{"secret"}
			for _, other := range stage.dependsOn {
				names = append(names, other.name)
			}
			declared.DependsOn = &names
		}
		stages = append(stages, declared)
	}
	return stages
}

// Compile implements expanders.Expander. A template is the name of a stage of the model.
func (m *model) Compile(_ context.Context, config expanders.Config) (expanders.Program, error) {
	for _, stage := range m.stages {
		if stage.name == config.Template {
			return stage, nil
		}
	}
	return programFunc(func(expanders.Input) (expanders.Result, error) {
		return expanders.Result{Manifests: []byte("{apiVersion: v1, kind: Secret, metadata: {name: secret}, stringData: {value: " + canary + "}}")}, nil
	}), nil
}

// Evaluate implements expanders.Program.
func (s *modelStage) Evaluate(_ context.Context, input expanders.Input) (expanders.Result, error) {
	var documents []string
	for _, object := range s.objects {
		followed, _, _ := unstructured.NestedString(input.Values, "configmap", object.follows, "data", "value")
		value, rendered := object.value(followed)
		document := configMap(object.name, value)
		if object.gated {
			document = gate(object.name, value)
		}
		if object.secret {
			document += "\n  copy: " + canary
		}
		if rendered {
			documents = append(documents, document)
		}
	}
	return expanders.Result{Manifests: []byte(strings.Join(documents, "\n---\n"))}, nil
}

// Describe implements expanders.Describer.
func (s *modelStage) Describe() expanders.Description {
	description := expanders.Description{ReadsKnown: true, Repeatable: true, Structured: true}
	for _, object := range s.objects {
		if object.follows != "" {
			description.Reads = append(description.Reads, []string{"values", "configmap", object.follows})
		}
	}
	return description
}
