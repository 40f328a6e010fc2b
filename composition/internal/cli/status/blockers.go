package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/plan"
)

// ownBlockers returns the facade's blockers, without those of nested facades. recorded is
// the list in its Plan, if that is current. failed says that its conditions report an error.
func (f *Facade) ownBlockers(recorded []v1alpha1.StageBlocker, failed bool) []Blocker {
	if f.State == Ready {
		return nil
	}
	var blockers []Blocker
	// The conditions tell of a cause that the list lacks if the cause is not in a stage, or if
	// the Plan is from a release that records only the first stage that blocks.
	if !slices.ContainsFunc(recorded, func(b v1alpha1.StageBlocker) bool { return b.Reason == f.Reason }) {
		only := Blocker{Facade: f.ObjectReference, Stage: f.Stage, Reason: f.Reason, Message: f.Message, Failed: failed}
		if f.Stage != "" && f.State != Deleting {
			only.HoldsBack = graph(f.Stages).descendants(f.Stage)
		}
		blockers = append(blockers, only)
	}
	for _, b := range recorded {
		// A Plan that is short of room keeps only the stage and the reason.
		if b.Message == "" && f.State != Deleting {
			b.HoldsBack = graph(f.Stages).descendants(b.Stage)
		}
		message := fmt.Sprintf("stage %q: %s", b.Stage, cmp.Or(b.Message, "the Plan has no room for the message"))
		blockers = append(blockers, Blocker{
			Facade: f.ObjectReference, Stage: b.Stage, Reason: b.Reason, Message: message, Failed: b.Failed, HoldsBack: b.HoldsBack, Since: b.Since,
		})
	}
	return blockers
}

// blockerOf returns the blocker of one of the facade's own stages, or nil.
func (f *Facade) blockerOf(stage string) *Blocker {
	at := slices.IndexFunc(f.own, func(b Blocker) bool { return b.Stage == stage })
	if at < 0 {
		return nil
	}
	return &f.own[at]
}

// collectBlockers sets Blockers and Blocker, from the facade's own blockers and from those of
// the nested facades that have been read.
func (f *Facade) collectBlockers() {
	f.Blocker = nil
	f.Blockers = nil
	if f.State == Ready {
		return
	}
	main := slices.IndexFunc(f.own, func(b Blocker) bool { return b.Reason == f.Reason })
	for i, blocker := range f.own {
		suspects := f.unhealthyObjects(blocker.Stage)
		object := blockingObject(blocker, suspects)
		if object != nil {
			blocker.Object = &object.ObjectReference
		}
		blocker.relayed = waitsForChild(blocker.Reason) && len(suspects) > 0 && !slices.ContainsFunc(suspects, func(o Object) bool { return !o.isBlockedFacade() })
		f.Blockers = append(f.Blockers, blocker)
		switch {
		case i != main:
		case object != nil && object.isBlockedFacade() && waitsForChild(blocker.Reason):
			f.Blocker = object.Facade.Blocker
		default:
			f.Blocker = &blocker
		}
	}
	for _, stage := range f.Stages {
		for _, object := range stage.Objects {
			if !object.isBlockedFacade() {
				continue
			}
			for _, nested := range object.Facade.Blockers {
				// A shared facade may be in the tree twice.
				if !slices.ContainsFunc(f.Blockers, func(b Blocker) bool { return b.Facade == nested.Facade && b.Message == nested.Message }) {
					f.Blockers = append(f.Blockers, nested)
				}
			}
		}
	}
}

func (o Object) isBlockedFacade() bool { return o.Facade != nil && o.Facade.Blocker != nil }

// unhealthyObjects returns the objects that a stage may be waiting for.
func (f *Facade) unhealthyObjects(stage string) []Object {
	at := slices.IndexFunc(f.Stages, func(s Stage) bool { return s.Name == stage })
	if at < 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(f.Stages[at].Objects), func(o Object) bool { return o.State == Healthy })
}

// blockingObject returns the object in which a blocker's cause lies, or nil. A Plan has no
// field that says which of several it is, so it takes the one that the message names first.
func blockingObject(blocker Blocker, suspects []Object) *Object {
	var blocking *Object
	earliest := len(blocker.Message)
	for i, object := range suspects {
		at := strings.Index(blocker.Message, plan.RefOf(object.ObjectReference).String()+":")
		if at >= 0 && at < earliest {
			blocking = &suspects[i]
			earliest = at
		}
	}
	return blocking
}

// waitsForChild says whether a reason is about the state of a child, as opposed to an
// error in applying it.
func waitsForChild(reason string) bool {
	return reason == v1alpha1.ReasonWaitingForResources || reason == v1alpha1.ReasonResourceFailed ||
		reason == v1alpha1.ReasonWaitingForHandOver || reason == v1alpha1.ReasonDeletionBlocked
}
