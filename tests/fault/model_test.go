package fault

import (
	"fmt"
	"slices"
	"strings"
)

// The model says what a Composition wants, in Go and without any of Segue's code.
// Its values are never changed once a step of the script holds them.

// composition is one version of a Composition's stages.
type composition []stage

type stage struct {
	name string
	// getter says that the stage reads the facade's source, and renders nothing.
	getter bool
	slots  []slot
}

// input is something that an object depends on.
type input string

const (
	noInput     input = ""
	facadeInput input = "facade"
	// sourceInput counts only after the getter.
	sourceInput input = "source"
	// stageInput is the live objects of the stage before, which makes a look ahead uncertain.
	stageInput input = "stage"
)

// slot is one object of a template.
type slot struct {
	name string
	// gate makes it a Gate, which is healthy only when the test says so, and not a ConfigMap.
	gate bool
	// shared gives it the same name for every facade, so that they compete for it.
	shared bool
	// when says whether it is rendered, and reads gives part of its text.
	when, reads input
	version     int
}

// facadeSpec is the spec of a facade.
type facadeSpec struct {
	Value int `json:"value"`
	// With lists the slots that are rendered, of those that depend on the facade.
	With []string `json:"with"`
}

// source is the ConfigMap that a facade's getter reads. The zero value is a missing one.
type source struct {
	value int
	extra bool
}

func (s source) missing() bool { return s == source{} }

// payload is the content of a child. It tells the checks what it was rendered for.
type payload struct {
	Owner string `json:"owner"`
	Stage string `json:"stage"`
	Text  string `json:"text"`
}

// view is one combination of the inputs that a reconcile reads in order to render.
type view struct {
	name, uid   string
	composition composition
	spec        facadeSpec
	source      source
}

// wantedStage is what a view asks of one stage.
type wantedStage struct {
	name string
	// waits says that the stage cannot be passed, for lack of the source.
	waits   bool
	objects map[key]payload
}

func (s slot) key(facade string) key {
	k := key{configMaps, facade + "-" + s.name}
	if s.gate {
		k.resource = gates
	}
	if s.shared {
		k.name = "shared-" + s.name
	}
	return k
}

// render returns the stages in order. While the source is missing, an object that
// it might ask for counts as wanted.
func (v view) render() []wantedStage {
	stages := make([]wantedStage, len(v.composition))
	for i, stage := range v.composition {
		stages[i] = wantedStage{name: stage.name, waits: stage.getter && v.source.missing(), objects: map[key]payload{}}
		for _, slot := range v.composition.slotsOf(i) {
			if slot.when == facadeInput && !slices.Contains(v.spec.With, slot.name) || slot.when == sourceInput && !v.source.missing() && !v.source.extra {
				continue
			}
			text := fmt.Sprint("v", slot.version)
			switch slot.reads {
			case facadeInput:
				text += fmt.Sprint(" facade ", v.spec.Value)
			case sourceInput:
				text += fmt.Sprint(" source ", v.source.value)
			case stageInput:
				text += fmt.Sprint(" after ", len(stages[i-1].objects))
			case noInput:
			}
			stages[i].objects[slot.key(v.name)] = payload{Owner: v.uid, Stage: stage.name, Text: text}
		}
	}
	return stages
}

// find returns the index of the stage that wants an object, or -1.
func find(stages []wantedStage, k key) int {
	return slices.IndexFunc(stages, func(s wantedStage) bool { _, ok := s.objects[k]; return ok })
}

// slotsOf returns a stage's slots, without the inputs that its place does not offer.
func (c composition) slotsOf(index int) []slot {
	fetched := slices.ContainsFunc(c[:index], func(s stage) bool { return s.getter })
	slots := slices.Clone(c[index].slots)
	for i := range slots {
		for _, in := range []*input{&slots[i].when, &slots[i].reads} {
			if *in == sourceInput && !fetched || *in == stageInput && (index == 0 || c[index-1].getter) {
				*in = noInput
			}
		}
	}
	return slots
}

func (c composition) index(name string) int {
	return slices.IndexFunc(c, func(s stage) bool { return s.name == name })
}

func (c composition) String() string {
	var stages []string
	for i, stage := range c {
		var slots []string
		for _, slot := range c.slotsOf(i) {
			slots = append(slots, fmt.Sprintf("%s.v%d(if:%s,of:%s)", slot.key("*"), slot.version, slot.when, slot.reads))
		}
		if stage.getter {
			slots = []string{"getter"}
		}
		stages = append(stages, fmt.Sprint(stage.name, slots))
	}
	return strings.Join(stages, " ")
}
