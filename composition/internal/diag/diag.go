// Package diag has the one type in which Segue says that something is wrong or awaited.
//
// A message is for people. Code that needs to know what happened reads the Code, the
// Path, the Position or the Cause, and never the wording.
package diag

import (
	"fmt"
	"strings"

	"github.com/segue-project/segue/composition/internal/requeue"
	"github.com/segue-project/segue/internal/fieldpath"
)

// Severity says how a Diagnostic bears on the work.
type Severity int

// The severities.
const (
	// Error means that the work cannot go on.
	Error Severity = iota
	// Waiting means that the work cannot go on yet, and that nothing is wrong.
	Waiting
	// Warning means that something looks wrong, and that the work goes on.
	Warning
)

// Position is a place in a text. Lines and columns count from 1, and zero is unknown.
type Position struct {
	// File is empty for a text that is not a file, such as a stage's render.
	File         string
	Line, Column int
	// Text is the line itself, if it may be shown.
	Text string
}

// String returns the position as compilers print one.
func (p Position) String() string { return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column) }

// Diagnostic is one thing that is wrong or awaited.
type Diagnostic struct {
	Code     Code
	Severity Severity
	// Reason is the reason of the condition that reports it.
	Reason string
	// Facade names the facade, in a list that is about several. It is otherwise empty.
	Facade string
	// Stage is empty if no one stage is the cause.
	Stage string
	// Path is the field of the Composition's spec that is the cause, if one is.
	Path     fieldpath.Path
	Position Position
	Message  string
	// Remedy says what to do, if Message does not.
	Remedy string
	// Cause is for errors.Is and errors.As. Its text may hold a Secret's value, so it is
	// never shown.
	Cause error
	// Requeue says when another try may succeed.
	Requeue requeue.Requeue
	// Transient says that the cause is an accident, such as an outage. A rollout does not
	// blame a revision for it.
	Transient bool
}

// Terminal returns the Diagnostic for an error that only a changed input can fix.
func Terminal(code Code, reason string, err error) *Diagnostic {
	return &Diagnostic{Code: code, Reason: reason, Message: err.Error(), Cause: err}
}

// Wait returns the Diagnostic for something that is awaited.
func Wait(code Code, reason, message string) *Diagnostic {
	return &Diagnostic{Code: code, Severity: Waiting, Reason: reason, Message: message}
}

// Error returns the message, after the facade and the stage that it is about.
func (d Diagnostic) Error() string {
	text := d.Message
	if d.Stage != "" {
		text = fmt.Sprintf("stage %q: %s", d.Stage, text)
	}
	if d.Facade != "" {
		text = d.Facade + ": " + text
	}
	return text
}

// Unwrap returns the Cause.
func (d Diagnostic) Unwrap() error { return d.Cause }

// Summarize makes one Diagnostic of several, for a condition. It tells of the errors or,
// if there are none, of what is awaited. It returns nil for an empty list.
func Summarize(all []Diagnostic) *Diagnostic {
	if len(all) == 0 {
		return nil
	}
	summary := all[0]
	for _, d := range all {
		if d.Severity < summary.Severity {
			summary = d
		}
	}
	var messages []string
	for _, d := range all {
		summary.Requeue = summary.Requeue.Merge(d.Requeue)
		if d.Severity == summary.Severity {
			messages = append(messages, d.Message)
			summary.Transient = summary.Transient && d.Transient
		}
	}
	const shown = 3
	if len(messages) > shown {
		messages = append(messages[:shown], fmt.Sprintf("and %d more, which the Plan lists", len(messages)-shown))
	}
	summary.Message = strings.Join(messages, "; ")
	return &summary
}

// Shorten cuts a message to at most limit bytes. It keeps the end as well, where
// a server's error has its cause.
func Shorten(message string, limit int) string {
	const gap = " ... "
	if len(message) <= limit {
		return message
	}
	tail := (limit - len(gap)) / 3
	head := limit - len(gap) - tail
	return strings.ToValidUTF8(message[:head]+gap+message[len(message)-tail:], "")
}
