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

func (a *author) newComposition() composition {
	var c composition
	for range 3 {
		c = a.addStage(c)
	}
	c[a.IntN(2)].slots[0].gate = true
	return a.addSlot(a.addSlot(a.addGetter(c)))
}

// edited makes one or two edits that leave some object.
func (a *author) edited(c composition) composition {
	for count := 1 + a.IntN(2); count > 0; {
		next := slices.Clone(c)
		for i := range next {
			next[i].slots = slices.Clone(next[i].slots)
		}
		if next = pick(a, edits)(a, next); len(next.slots()) > 0 {
			c, count = next, count-1
		}
	}
	return c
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

func (a *author) stageName() string { return fmt.Sprint("stage", a.next()) }

func (a *author) addStage(c composition) composition {
	if len(c) >= maxStages {
		return c
	}
	added := stage{name: a.stageName()}
	a.fill(c, &added)
	return slices.Insert(c, a.IntN(len(c)+1), added)
}

func (a *author) addGetter(c composition) composition {
	if len(c) >= maxStages || slices.ContainsFunc(c, func(s stage) bool { return s.getter }) {
		return c
	}
	return slices.Insert(c, a.IntN(len(c)+1), stage{name: a.stageName(), getter: true})
}

func (a *author) removeStage(c composition) composition {
	i := a.IntN(len(c))
	return slices.Delete(c, i, i+1)
}

func (a *author) renameStage(c composition) composition {
	c[a.IntN(len(c))].name = a.stageName()
	return c
}
