package compiler

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/revision"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/fieldpath"
)

// Validation is what Compile found.
type Validation struct {
	// Diagnostics lists the errors and warnings, those of Compile in the stages' order.
	Diagnostics diag.List
	// Stages holds what the Composition's status says of each stage, by name.
	Stages map[string]v1alpha1.StageValidation
	// Retry says that a stage could not be checked, and that another try may succeed.
	Retry bool
}

// Errors returns the errors as the Composition's status words them.
func (v Validation) Errors() []string { return messages(v.Diagnostics, diag.Error) }

// Warnings returns the warnings as the Composition's status words them.
func (v Validation) Warnings() []string { return messages(v.Diagnostics, diag.Warning) }

// messages returns the messages of one severity. The schema mismatches of a stage share one.
func messages(all diag.List, severity diag.Severity) []string {
	var texts []string
	for len(all) > 0 {
		length := 1
		for length < len(all) && all[length].Code == diag.SchemaMismatch && all[length].Stage == all[0].Stage {
			length++
		}
		if all[0].Severity == severity {
			texts = append(texts, joinMismatches(all[:length]).Error())
		}
		all = all[length:]
	}
	return texts
}

// joinMismatches makes one diagnostic of a stage's. Only the first message names the
// configuration object.
func joinMismatches(ofStage diag.List) diag.Diagnostic {
	joined := ofStage[0]
	for _, further := range ofStage[1:] {
		if mismatch, ok := errors.AsType[*expanders.Error](further.Cause); ok {
			joined.Message += "; " + mismatch.Error()
		}
	}
	return joined
}

// addStage records what compiling a stage has found: nothing, one error, or its schema mismatches.
func (v *Validation) addStage(name string, found diag.List) {
	status := v1alpha1.StageValidation{ValidationStatus: v1alpha1.ValidationSuccess, Reason: "ValidationPassed"}
	if len(found) > 0 {
		joined := joinMismatches(found)
		status.Reason = joined.Reason
		status.Message = joined.Message
		switch {
		case joined.Transient:
			status.ValidationStatus = v1alpha1.ValidationError
			v.Retry = true
		case joined.Severity == diag.Error:
			status.ValidationStatus = v1alpha1.ValidationFailed
		}
	}
	v.Stages[name] = status
	for _, problem := range found {
		problem.Stage = name
		v.Diagnostics = append(v.Diagnostics, problem)
	}
}

// with returns a copy that also has some findings.
func (v Validation) with(found diag.List, content v1alpha1.Content) Validation {
	if len(found) == 0 {
		return v
	}
	v.Diagnostics = slices.Concat(v.Diagnostics, found)
	v.Stages = maps.Clone(v.Stages)
	for _, problem := range found {
		index := StageAt(content, problem.Path)
		if index < 0 {
			continue
		}
		name := revision.AllStages(content)[index].Name
		status := v.Stages[name]
		status.Reason = problem.Reason
		status.Message = strings.TrimPrefix(status.Message+"; "+problem.Message, "; ")
		if problem.Severity == diag.Error {
			status.ValidationStatus = v1alpha1.ValidationFailed
		}
		v.Stages[name] = status
	}
	return v
}

// invalid returns the diagnostic for an error in a field of the spec.
func invalid(code diag.Code, path fieldpath.Path, err error) diag.Diagnostic {
	problem := diag.Terminal(code, v1alpha1.ReasonValidationFailed, err)
	problem.Path = path
	problem.Transient = IsTemporary(err)
	return *problem
}

// specField returns the path of a field at the top of the spec.
func specField(name string) fieldpath.Path { return fieldpath.Path{}.Key(name) }

// StagePath returns the field of the spec that holds the stage at an index.
func StagePath(content v1alpha1.Content, index int) fieldpath.Path {
	if index < len(content.Expanders) {
		return specField("expanders").Index(index)
	}
	return specField("onDelete").Index(index - len(content.Expanders))
}

// StageAt returns the index of the stage that a field of the spec lies in, or -1.
func StageAt(content v1alpha1.Content, path fieldpath.Path) int {
	switch {
	case len(path) > 1 && path[0].Key == "expanders":
		return path[1].Index
	case len(path) > 1 && path[0].Key == "onDelete":
		return len(content.Expanders) + path[1].Index
	}
	return -1
}
