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
	// secret says that the getter's source is a Secret.
	secret bool
	slots  []slot
	// dependsOn names earlier stages. If it is nil, the stage depends on all of them.
	dependsOn []string
	// onChange gives the stage the gate OnChange.
	onChange bool
}

// input is something that an object depends on.
type input string

const (
	noInput     input = ""
	facadeInput input = "facade"
	// sourceInput counts only in a descendant of the getter.
	sourceInput input = "source"
	// stageInput is the live objects of the last ancestor, which makes a look ahead uncertain.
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

// source is the ConfigMap or Secret that a facade's getter reads. The zero value is a missing one.
type source struct {
	// value is what a child copies. Of a Secret, that is the value both raw and in base64.
	value string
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
	// ancestors holds the indexes of the stages that it depends on, directly or not.
	ancestors []int
	onChange  bool
	// holdsSecret says that one of the objects copies a Secret's value.
	holdsSecret bool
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
		stages[i] = wantedStage{
			name: stage.name, waits: stage.getter && v.source.missing(), objects: map[key]payload{},
			ancestors: v.composition.ancestors(i), onChange: stage.onChange,
		}
		for _, slot := range v.composition.slotsOf(i) {
			if slot.when == facadeInput && !slices.Contains(v.spec.With, slot.name) || slot.when == sourceInput && !v.source.missing() && !v.source.extra {
				continue
			}
			text := fmt.Sprint("v", slot.version)
			switch slot.reads {
			case facadeInput:
				text += fmt.Sprint(" facade ", v.spec.Value)
			case sourceInput:
				text += " source " + v.source.value
				stages[i].holdsSecret = v.composition.readsSecret()
			case stageInput:
				text += fmt.Sprint(" after ", len(stages[v.composition.lastAncestor(i)].objects))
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

// ancestors returns the indexes of the stages that a stage depends on, directly or not, in order.
func (c composition) ancestors(index int) []int {
	var found []int
	for i, earlier := range c[:index] {
		if c[index].dependsOn == nil || slices.Contains(c[index].dependsOn, earlier.name) {
			found = append(append(found, c.ancestors(i)...), i)
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// lastAncestor returns the index of a stage's last ancestor, or -1.
func (c composition) lastAncestor(index int) int { return slices.Max(append(c.ancestors(index), -1)) }

// dependsOn says whether c has both stages, and the late one descends from the early one.
func (c composition) dependsOn(late, early string) bool {
	return c.index(late) >= 0 && slices.Contains(c.ancestors(c.index(late)), c.index(early))
}

// slotsOf returns a stage's slots, without the inputs that its ancestors do not offer.
func (c composition) slotsOf(index int) []slot {
	fetched := slices.ContainsFunc(c.ancestors(index), func(i int) bool { return c[i].getter })
	last := c.lastAncestor(index)
	slots := slices.Clone(c[index].slots)
	for i := range slots {
		for _, in := range []*input{&slots[i].when, &slots[i].reads} {
			if *in == sourceInput && !fetched || *in == stageInput && (last < 0 || c[last].getter) {
				*in = noInput
			}
		}
	}
	return slots
}

func (c composition) readsSecret() bool {
	return slices.ContainsFunc(c, func(s stage) bool { return s.secret })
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
		text := stage.name
		if stage.dependsOn != nil {
			text += "(dependsOn:" + strings.Join(stage.dependsOn, ",") + ")"
		}
		if stage.onChange {
			text += "(OnChange)"
		}
		stages = append(stages, fmt.Sprint(text, slots))
	}
	return strings.Join(stages, " ")
}
