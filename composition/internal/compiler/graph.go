package compiler

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/internal/facadeschema"
	"github.com/segue-project/segue/internal/inspect"
)

// schedule gives a compiled stage its place in the graph, its gate and its timeout. earlier
// has the stages that have compiled so far. It returns the first error, or else found.
func (s *Stage) schedule(all []v1alpha1.Stage, earlier *Program, found diag.List) diag.List {
	declared := all[s.Index]
	path := s.Path
	if s.OnDelete && (declared.DependsOn != nil || declared.Gate != "") {
		err := errors.New("an onDelete stage takes no dependsOn and no gate: each runs when the one before it is healthy")
		return diag.List{invalid(diag.InvalidOnDelete, path, err)}
	}
	if declared.DependsOn != nil {
		for i, name := range *declared.DependsOn {
			if err := checkDependency(all, s.Index, name); err != nil {
				return diag.List{invalid(diag.InvalidDependsOn, path.Key("dependsOn").Index(i), fmt.Errorf("dependsOn: %w", err))}
			}
		}
	}
	s.DependsOn = declared.DependsOn
	s.Ancestors = ancestorsOf(all, s.Index)
	s.Gate = declared.Gate

	var err error
	s.Timeout, err = parseTimeout(declared.Timeout)
	if err != nil {
		return diag.List{invalid(diag.InvalidTimeout, path.Key("timeout"), err)}
	}
	if err := s.checkReads(earlier); err != nil {
		return diag.List{invalid(diag.MissingDependsOn, path.Key("dependsOn"), err)}
	}
	return found
}

// checkDependency checks that a name is that of a stage before the one at an index.
func checkDependency(all []v1alpha1.Stage, index int, name string) error {
	names := make([]string, len(all))
	for i, stage := range all {
		names[i] = stage.Name
	}
	switch at := slices.Index(names, name); {
	case at == index:
		return fmt.Errorf("a stage cannot depend on itself: take %q out of the list", name)
	case at > index:
		return fmt.Errorf("the stage %q comes later: move it above this stage", name)
	case at >= 0:
		return nil
	case index == 0:
		return fmt.Errorf("there is no stage %q, and the first stage has none to depend on: write []", name)
	}
	if meant, ok := facadeschema.Nearest(name, names[:index]); ok {
		return fmt.Errorf("there is no stage %q (did you mean %s?)", name, meant)
	}
	return fmt.Errorf("there is no stage %q: name one of %s", name, strings.Join(names[:index], ", "))
}

// ancestorsOf returns, in order, the stages that the one at an index depends on, directly or not.
func ancestorsOf(all []v1alpha1.Stage, index int) []string {
	// A stage depends on earlier ones only, so one walk backwards finds them all.
	needed := map[string]bool{all[index].Name: true}
	needsAll := false
	ancestors := []string{}
	for i, stage := range slices.Backward(all[:index+1]) {
		if !needsAll && !needed[stage.Name] {
			continue
		}
		if i < index {
			ancestors = append(ancestors, stage.Name)
		}
		if stage.DependsOn == nil {
			needsAll = true
			continue
		}
		for _, name := range *stage.DependsOn {
			needed[name] = true
		}
	}
	slices.Reverse(ancestors)
	return ancestors
}

func parseTimeout(text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	timeout, err := time.ParseDuration(strings.TrimSpace(text))
	if err != nil || timeout <= 0 {
		return 0, fmt.Errorf("timeout: %q is not a duration above zero: write one such as 90s, 10m or 1h30m", text)
	}
	return timeout, nil
}

// checkReads refuses a read of an earlier stage that is not an ancestor, as far as the
// template shows one. Which objects a stage renders is known only with a facade, so the
// pipeline checks the reads of those.
func (s *Stage) checkReads(earlier *Program) error {
	for _, path := range s.Description.Reads {
		if len(path) < 2 {
			continue
		}
		for _, other := range earlier.Stages {
			if !slices.Contains(s.Ancestors, other.Name) && other.gives(path) && !s.ancestorGives(earlier, path) {
				return MissingDependsOn(path[0]+"."+path[1], other.Name)
			}
		}
	}
	return nil
}

func (s *Stage) ancestorGives(earlier *Program, path []string) bool {
	return slices.ContainsFunc(earlier.Stages, func(other *Stage) bool { return slices.Contains(s.Ancestors, other.Name) && other.gives(path) })
}

// gives says whether the stage is certain to be the source of a variable's path.
func (s *Stage) gives(path []string) bool {
	if path[0] == "stages" {
		return path[1] == s.Name
	}
	giver, ok := s.Program.(inspect.Giver)
	return ok && slices.Contains(giver.ValueKeys(), path[1])
}

// MissingDependsOn returns the error for a read of what a stage that is no ancestor gives.
func MissingDependsOn(read, stage string) error {
	return fmt.Errorf("it reads %s, which comes from the stage %q: add %s to its dependsOn", read, stage, stage)
}
