// Package diff foresees what the controller would do to a cluster if a user's files
// were applied to it.
//
// Its invariants:
//   - It writes nothing. Its transport lets only reads and dry runs through.
//   - It decides nothing that the controller decides: the stages run in the
//     pipeline, and package apply judges each child.
//   - What only a real apply can tell is marked, never passed off as known.
//   - It lists children by kind, and asks nothing about one that is as it was applied.
package diff

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/diff/report"
	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/internal/cli/offline"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
)

// workers is how many facades are foreseen at a time.
const workers = 8

// Forecast is a cluster as it would be with some files applied.
type Forecast struct {
	*snapshot

	// namespace is that of an object in the files which names none.
	namespace string
	project   *offline.Project
	problems  diag.List
	refusals  []report.Refusal
	// edits holds the objects of the files, but for those that would be refused.
	edits   map[kube.Ref]*edit
	rejects []reject
	// definitions holds the CRDs that the files make or change.
	definitions definitions
	// compositions maps the name of a CRD to the Composition that would serve it.
	compositions map[string]*composition
	// jobs holds the facades that the files concern, and those that render them.
	jobs map[kube.Ref]*job
}

// job is a facade to foresee.
type job struct {
	composition *composition
	// live is nil for a new facade.
	live, facade *kube.Object
	// touched says that its input changes, and concerned that the files are about it.
	touched, concerned bool
	// depth counts the facades above it.
	depth int
}

// Prepare reads the files against the cluster, and finds the facades that they
// concern. It returns no Forecast if the files themselves are at fault.
func Prepare(ctx context.Context, config *rest.Config, namespace string, documents []files.Document) (*Forecast, diag.List, error) {
	snapshot, err := newSnapshot(config)
	if err != nil {
		return nil, nil, err
	}
	// The cluster may have kinds in Segue's group of which the files know nothing.
	project, problems := offline.Load(slices.DeleteFunc(slices.Clone(documents), func(document files.Document) bool {
		gvk := document.Object.GroupVersionKind()
		if gvk.Group != v1alpha1.GroupVersion.Group || offline.IsOwn(gvk.GroupKind()) {
			return false
		}
		_, err := snapshot.kind(ctx, gvk)
		return err == nil
	}))
	if problems.Failed() {
		return nil, problems, nil
	}
	f := &Forecast{
		snapshot: snapshot, namespace: namespace, project: project, problems: problems,
		edits: map[kube.Ref]*edit{}, definitions: definitions{}, compositions: map[string]*composition{}, jobs: map[kube.Ref]*job{},
	}
	if err := f.readFiles(ctx, documents); err != nil {
		return nil, f.problems, err
	}
	if err := f.muster(ctx); err != nil {
		return nil, f.problems, err
	}
	if err := f.judgeRejects(); err != nil {
		return nil, f.problems, err
	}
	if !f.pointOutIgnored() && len(f.refusals) == 0 {
		return nil, f.problems, errors.New("the files have no Composition, configuration, Context or facade that the cluster would use: check -f and -n")
	}
	return f, f.problems, nil
}

// Len counts the facades that Run starts from.
func (f *Forecast) Len() int { return len(f.jobs) }

// Run foresees the facades, and calls done for each that Len counts. A nested one
// goes with its parent, or else after it.
func (f *Forecast) Run(ctx context.Context, done func()) (*report.Report, error) {
	byDepth := map[int][]*job{}
	for _, j := range f.jobs {
		byDepth[j.depth] = append(byDepth[j.depth], j)
	}
	var all []*finding
	visited := map[kube.Ref]bool{}
	for _, depth := range slices.Sorted(maps.Keys(byDepth)) {
		found := make([][]*finding, len(byDepth[depth]))
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(workers)
		for i, j := range byDepth[depth] {
			group.Go(func() (err error) {
				defer done()
				defer func() {
					if fault := recover(); fault != nil {
						err = fmt.Errorf("internal error at %s: %v", j.facade.Ref(), fault)
					}
				}()
				if !visited[j.facade.Ref()] {
					found[i], err = f.foreseeTree(ctx, j)
				}
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
		for _, one := range slices.Concat(found...) {
			all, visited[kube.Ref(one.Ref)] = append(all, one), true
			for _, change := range one.Destructive() {
				visited[kube.Ref(change.Ref)] = visited[kube.Ref(change.Ref)] || !change.Uncertain
			}
		}
	}
	slices.SortFunc(all, func(a, b *finding) int { return report.Order(a.Ref, b.Ref) })
	findRivals(all)
	var facades []*report.Facade
	for _, one := range all {
		if j := f.jobs[kube.Ref(one.Ref)]; j != nil && j.concerned || one.Differs() || one.Failure != nil && !one.Failure.Already {
			facades = append(facades, &one.Facade)
		}
	}
	return report.New(facades, f.refusals), nil
}

// findRivals reports the objects that two facades would both make theirs. No dry
// run can, since it stores neither.
func findRivals(all []*finding) {
	first := map[kube.Ref]*finding{}
	for _, one := range all {
		for _, ref := range one.claims {
			if other := first[ref]; other == nil {
				first[ref] = one
			} else if one.Failure == nil {
				one.Failure = &report.Failure{Reason: v1alpha1.ReasonOwnershipConflict}
				one.Failure.Message = fmt.Sprintf("%s would also be made by %s, and only one of the two can have it: derive its name from the facade's", ref, other.Ref)
			}
		}
	}
}
