// Package reload keeps a sandbox in step with the files that an author is editing, and tells
// what each change does to the facades.
//
// It reads the files again and again, where another tool would ask the system for events. So it
// sees every file that they name, however an editor saves it. It applies nothing that does not compile.
package reload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/internal/cli/load"
	"github.com/segue-project/segue/composition/internal/cli/offline"
	"github.com/segue-project/segue/composition/internal/cli/terminal"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
)

const (
	// interval is the pause between two looks at the files and the cluster.
	interval = 150 * time.Millisecond
	// schemaTime is how long a new kind or field may take to be served.
	schemaTime = 8 * time.Second
)

// foundations are the kinds that are never deleted. Their deletion waits for other objects, and
// could not be taken back when a file that was saved empty is restored.
var foundations = []schema.GroupKind{kube.Compositions.GroupKind(), kube.CRDs.GroupKind(), kube.Namespaces.GroupKind()}

// reading is what the files held at one time.
type reading struct {
	documents []files.Document
	err       error
}

func read(paths []string) reading {
	documents, err := files.Read(nil, paths...)
	return reading{load.Applicable(documents), errors.Join(err, load.Check(documents))}
}

func (r reading) equal(other reading) bool {
	return fmt.Sprint(r.err) == fmt.Sprint(other.err) && slices.EqualFunc(r.documents, other.documents, sameObject)
}

func sameObject(a, b files.Document) bool { return reflect.DeepEqual(a.Object, b.Object) }

// session is the state of one Run.
type session struct {
	config *rest.Config
	out    io.Writer
	// applied holds the documents that the cluster has. project is the last valid reading, or
	// nil once explain has validated it.
	applied []files.Document
	project *offline.Project
}

// Run watches the files until ctx ends. applied holds their objects as the cluster has them.
func Run(ctx context.Context, config *rest.Config, paths []string, applied []files.Document, out io.Writer) error {
	config = rest.CopyConfig(config)
	config.QPS = -1
	observer, err := newObserver(config)
	if err != nil {
		return err
	}
	fmt.Fprintln(out, "Watching the files. Each saved change is applied.")
	s := &session{config: config, out: out, applied: load.Applicable(applied)}
	s.compile(ctx, s.applied)
	handled := reading{documents: s.applied}
	previous := handled
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(interval):
		}
		// A change counts once it has been read twice, since a save may take several writes.
		current := read(paths)
		if current.equal(previous) && !current.equal(handled) {
			handled = current
			fmt.Fprintf(out, "\n%s The files have changed.\n", time.Now().Format(time.TimeOnly))
			s.apply(ctx, current)
		}
		previous = current

		lines, hasFailed, err := observer.changes(ctx, time.Now())
		if err != nil {
			return fmt.Errorf("reading the sandbox: %w", err)
		}
		for _, line := range lines {
			fmt.Fprintln(out, terminal.Line(line))
		}
		if hasFailed {
			s.explain(ctx)
		}
	}
}

func (s *session) print(problems diag.List) {
	for _, problem := range problems.Sorted() {
		fmt.Fprintln(s.out, offline.FormatStyled(terminal.StyleOf(s.out), problem))
	}
}

// compile prints the errors of the Compositions, and says whether there are none.
func (s *session) compile(ctx context.Context, documents []files.Document) bool {
	project, problems := offline.Load(documents)
	problems = append(problems, project.Compile(ctx)...)
	s.print(problems.Errors())
	if problems.Failed() {
		return false
	}
	s.project = project
	return true
}

func (s *session) apply(ctx context.Context, current reading) {
	if current.err != nil {
		fmt.Fprintln(s.out, current.err)
	}
	if current.err != nil || !s.compile(ctx, current.documents) {
		fmt.Fprintln(s.out, "Nothing was applied.")
		return
	}
	changed, removed := compare(s.applied, current.documents)
	if len(changed)+len(removed) == 0 {
		fmt.Fprintln(s.out, "The sandbox has these objects already.")
		return
	}
	// Nothing is deleted for a change that fails, since a typo in a kind looks like a removal.
	if err := s.applyChanged(ctx, changed); err != nil {
		fmt.Fprintln(s.out, err)
		s.explain(ctx)
		// Which of them the cluster has is not known. A mark makes each differ from any later reading.
		s.applied = slices.Concat(current.documents, removed)
		for i, document := range s.applied {
			s.applied[i].Object = document.Object.DeepCopy()
			s.applied[i].Object.SetResourceVersion("unknown")
		}
		return
	}
	s.applied = current.documents
	removed = slices.DeleteFunc(removed, func(d files.Document) bool {
		stays := slices.Contains(foundations, d.Object.GroupVersionKind().GroupKind())
		if stays {
			fmt.Fprintf(s.out, "%s has left the files, and stays in the sandbox until you delete it with kubectl.\n", kube.RefOf(d.Object))
		}
		return stays
	})
	if err := load.Delete(ctx, s.config, removed, current.documents, s.out); err != nil {
		fmt.Fprintln(s.out, err)
	}
}

// applyChanged tries for a while, since a facade may use a field that its Composition has only
// just been given.
func (s *session) applyChanged(ctx context.Context, changed []files.Document) error {
	deadline := time.Now().Add(schemaTime)
	for {
		var progress strings.Builder
		err := load.ApplyWithin(ctx, s.config, changed, &progress, schemaTime)
		if err == nil || len(changed) == 1 || time.Now().After(deadline) || ctx.Err() != nil {
			fmt.Fprint(s.out, progress.String())
			return err
		}
		time.Sleep(interval)
	}
}

// explain prints what segue validate finds, once for each change. Unlike the controller's
// messages, those have positions in the user's files.
func (s *session) explain(ctx context.Context) {
	if s.project == nil {
		return
	}
	_, problems := s.project.Validate(ctx, offline.Options{})
	s.print(slices.DeleteFunc(problems, func(problem diag.Diagnostic) bool { return problem.Code == diag.MissingValue }))
	s.project = nil
}

// compare returns the documents that are new or differ, and those that have gone.
func compare(before, after []files.Document) (changed, removed []files.Document) {
	identity := func(d files.Document) kube.Ref {
		ref := kube.RefOf(d.Object)
		ref.Namespace = cmp.Or(ref.Namespace, "default")
		return ref
	}
	for _, d := range after {
		if !slices.ContainsFunc(before, func(old files.Document) bool { return sameObject(old, d) }) {
			changed = append(changed, d)
		}
	}
	for _, old := range before {
		if !slices.ContainsFunc(after, func(d files.Document) bool { return identity(d) == identity(old) }) {
			removed = append(removed, old)
		}
	}
	return changed, removed
}
