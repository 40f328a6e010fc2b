package fault

import (
	"fmt"
	"slices"
)

// slotNames are few, so that an object which has left often comes back.
var slotNames = []string{"p", "q", "r", "s", "t", "u", "v", "w", "x"}

const maxStages = 5

// edits change a copy of a Composition. None swaps two stages.
var edits = []func(*author, composition) composition{
	(*author).addSlot, (*author).addSlot, (*author).removeSlot, (*author).renameSlot, (*author).changeSlot, (*author).moveSlot, (*author).moveSlot,
	(*author).addStage, (*author).removeStage, (*author).renameStage, (*author).addGetter,
}

// graphEdits are chosen from along with edits, unless the script keeps to chains.
var graphEdits = []func(*author, composition) composition{
	(*author).changeEdges, (*author).changeEdges, (*author).changeEdges, (*author).moveAcross, (*author).moveAcross, (*author).switchGate,
}

func (a *author) newComposition() composition {
	var c composition
	for range 3 {
		c = a.addStage(c)
	}
	c[a.IntN(2)].slots[0].gate = true
	c = a.addGetter(c)
	if a.graphs {
		c = a.addStage(c)
		for i := range c {
			c[i].dependsOn = a.edgesTo(c[:i])
			c[i].onChange = a.IntN(3) == 0
		}
	}
	c = a.addSlot(a.addSlot(c))
	if a.secret {
		c = a.spreadSecret(c)
	}
	return c
}

// edited makes one or two edits that leave some object.
func (a *author) edited(c composition) composition {
	choices := edits
	if a.graphs {
		choices = slices.Concat(edits, graphEdits)
	}
	for count := 1 + a.IntN(2); count > 0; {
		next := pick(a, choices)(a, c.clone())
		if len(next.slots()) > 0 {
			c, count = next, count-1
		}
	}
	return c
}

// clone returns a copy that an edit may change.
func (c composition) clone() composition {
	next := slices.Clone(c)
	for i := range next {
		next[i].slots = slices.Clone(next[i].slots)
		next[i].dependsOn = slices.Clone(next[i].dependsOn)
	}
	return next
}

func (c composition) slots() []slot {
	var slots []slot
	for _, stage := range c {
		slots = append(slots, stage.slots...)
	}
	return slots
}

// pickStage returns a stage of c that is not the getter.
func (a *author) pickStage(c composition) *stage {
	for {
		if s := &c[a.IntN(len(c))]; !s.getter {
			return s
		}
	}
}

// takeSlot removes a slot from c, and returns it with the stage that had it.
func (a *author) takeSlot(c composition) (slot, *stage) {
	for {
		if from := a.pickStage(c); len(from.slots) > 0 {
			i := a.IntN(len(from.slots))
			taken := from.slots[i]
			from.slots = slices.Delete(from.slots, i, i+1)
			return taken, from
		}
	}
}

// fill adds a new slot to a stage, if c leaves a name free.
func (a *author) fill(c composition, to *stage) {
	free := slices.DeleteFunc(slices.Clone(slotNames), func(name string) bool {
		return slices.ContainsFunc(c.slots(), func(s slot) bool { return s.name == name })
	})
	if len(free) > 0 {
		to.slots = append(to.slots, slot{
			name: pick(a, free), gate: a.IntN(4) == 0, shared: a.IntN(16) == 0, version: 1,
			when:  pick(a, []input{noInput, noInput, facadeInput, facadeInput, sourceInput}),
			reads: pick(a, []input{noInput, facadeInput, facadeInput, sourceInput, stageInput}),
		})
	}
}

func (a *author) addSlot(c composition) composition {
	a.fill(c, a.pickStage(c))
	return c
}

func (a *author) removeSlot(c composition) composition {
	a.takeSlot(c)
	return c
}

func (a *author) renameSlot(c composition) composition {
	_, from := a.takeSlot(c)
	a.fill(c, from)
	return c
}

func (a *author) changeSlot(c composition) composition {
	s, from := a.takeSlot(c)
	s.version = a.next()
	from.slots = append(from.slots, s)
	return c
}

func (a *author) moveSlot(c composition) composition {
	s, _ := a.takeSlot(c)
	to := a.pickStage(c)
	to.slots = append(to.slots, s)
	return c
}

// moveAcross moves a slot to another branch, if its stage has one beside it.
func (a *author) moveAcross(c composition) composition {
	s, from := a.takeSlot(c)
	to := from
	for _, i := range a.Perm(len(c)) {
		other := &c[i]
		if other != from && !other.getter && !c.dependsOn(other.name, from.name) && !c.dependsOn(from.name, other.name) {
			to = other
		}
	}
	to.slots = append(to.slots, s)
	return c
}

// edgesTo returns a dependsOn that is absent, empty, or some of the earlier stages.
func (a *author) edgesTo(earlier composition) []string {
	if !a.graphs || a.IntN(4) == 0 {
		return nil
	}
	names := []string{}
	for _, i := range a.Perm(len(earlier))[:min(pick(a, []int{0, 1, 1, 2}), len(earlier))] {
		names = append(names, earlier[i].name)
	}
	return names
}

func (a *author) changeEdges(c composition) composition {
	i := a.IntN(len(c))
	c[i].dependsOn = a.edgesTo(c[:i])
	return c
}

func (a *author) switchGate(c composition) composition {
	s := a.pickStage(c)
	s.onChange = !s.onChange
	return c
}

// insert puts a new stage in a random place.
func (a *author) insert(c composition, added stage) composition {
	at := a.IntN(len(c) + 1)
	added.dependsOn = a.edgesTo(c[:at])
	return slices.Insert(c, at, added)
}

func (a *author) stageName() string { return fmt.Sprint("stage", a.next()) }

func (a *author) addStage(c composition) composition {
	if len(c) >= maxStages {
		return c
	}
	added := stage{name: a.stageName()}
	a.fill(c, &added)
	return a.insert(c, added)
}

func (a *author) addGetter(c composition) composition {
	if len(c) >= maxStages || slices.ContainsFunc(c, func(s stage) bool { return s.getter }) {
		return c
	}
	return a.insert(c, stage{name: a.stageName(), getter: true, secret: a.secret})
}

func (a *author) removeStage(c composition) composition {
	i := a.IntN(len(c))
	for j := range c {
		c[j].dependsOn = slices.DeleteFunc(c[j].dependsOn, func(name string) bool { return name == c[i].name })
	}
	return slices.Delete(c, i, i+1)
}

func (a *author) renameStage(c composition) composition {
	renamed := &c[a.IntN(len(c))]
	name := a.stageName()
	for _, s := range c {
		at := slices.Index(s.dependsOn, renamed.name)
		if at >= 0 {
			s.dependsOn[at] = name
		}
	}
	renamed.name = name
	return c
}
