// Package diff works out what the controller would do to a cluster if a user's files were
// applied to it.
//
// Prepare reads the files against the cluster and lists the facades that they concern. Run
// takes each of those through the pipeline against a dry-run target, and reports the changes.
//
// Its invariants:
//   - It reaches the cluster only through package dryrun, which writes nothing.
//   - It decides nothing that the controller decides. It calls the same functions.
//   - What only a real apply can tell is marked, and never passed off as known.
//   - It relates stages by their ancestors and blockers. Their order only sorts the report.
//   - No Secret's value reaches the report.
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
	"github.com/segue-project/segue/composition/internal/target/dryrun"
)

// workers is how many facades are diffed at a time.
const workers = 8

// Differ is a cluster as it would be with some files applied.
type Differ struct {
	cluster *dryrun.Snapshot
	// namespace is that of an object in the files which names none.
	namespace string
	project   *offline.Project
	problems  diag.List
	refusals  []report.Refusal
	// edits holds the objects of the files, except those that would be refused.
	edits   map[kube.Ref]*edit
	rejects []reject
	// crds holds the CRDs that the files make or change.
	crds dryrun.CRDs
	// compositions maps the name of a CRD to the Composition that would serve it.
	compositions map[string]*composition
	// jobs holds the facades that the files concern, and those that render them.
	jobs map[kube.Ref]*job
}

// Prepare reads the files against the cluster, and finds the facades that they concern. It
// returns no Differ if the files themselves have an error.
func Prepare(ctx context.Context, config *rest.Config, namespace string, documents []files.Document) (*Differ, diag.List, error) {
	cluster, err := dryrun.NewSnapshot(config)
	if err != nil {
		return nil, nil, err
	}
	// The cluster may have kinds in Segue's group of which the files know nothing.
	project, problems := offline.Load(slices.DeleteFunc(slices.Clone(documents), func(document files.Document) bool {
		gvk := document.Object.GroupVersionKind()
		if gvk.Group != v1alpha1.GroupVersion.Group || offline.IsOwn(gvk.GroupKind()) {
			return false
		}
		_, err := cluster.Kind(ctx, gvk)
		return err == nil
	}))
	if problems.Failed() {
		return nil, problems, nil
	}
	d := &Differ{
		cluster: cluster, namespace: namespace, project: project, problems: problems,
		edits: map[kube.Ref]*edit{}, crds: dryrun.CRDs{}, compositions: map[string]*composition{}, jobs: map[kube.Ref]*job{},
	}
	if err := d.readFiles(ctx, documents); err != nil {
		return nil, d.problems, err
	}
	if err := d.listFacades(ctx); err != nil {
		return nil, d.problems, err
	}
	if err := d.judgeRejects(); err != nil {
		return nil, d.problems, err
	}
	if err := d.warnOfHeldRevisions(ctx); err != nil {
		return nil, d.problems, err
	}
	anyUsed := d.warnOfUnused()
	if !anyUsed && len(d.refusals) == 0 {
		return nil, d.problems, errors.New("the files have no Composition, configuration, Context or facade that the cluster would use: check -f and -n")
	}
	return d, d.problems, nil
}

// Len counts the facades that Run starts from.
func (d *Differ) Len() int { return len(d.jobs) }

// Run diffs the facades, and calls done for each that Len counts. A nested facade is diffed
// with its parent, or else after it.
func (d *Differ) Run(ctx context.Context, done func()) (*report.Report, error) {
	byDepth := map[int][]*job{}
	for _, j := range d.jobs {
		byDepth[j.depth] = append(byDepth[j.depth], j)
	}
	var all []*finding
	// covered holds the facades that a parent has diffed, or would certainly delete.
	covered := map[kube.Ref]bool{}
	for _, depth := range slices.Sorted(maps.Keys(byDepth)) {
		findings, err := d.diffAll(ctx, byDepth[depth], covered, done)
		if err != nil {
			return nil, err
		}
		all = append(all, findings...)
		for _, found := range findings {
			covered[kube.Ref(found.Ref)] = true
			for _, change := range found.Destructive() {
				if !change.Uncertain {
					covered[kube.Ref(change.Ref)] = true
				}
			}
		}
	}
	slices.SortFunc(all, func(a, b *finding) int { return report.Order(a.Ref, b.Ref) })
	findRivals(all)
	settleMoves(all)

	var facades []*report.Facade
	for _, found := range all {
		found.reportApproval()
		j := d.jobs[kube.Ref(found.Ref)]
		if j != nil && j.concerned || found.Differs() || found.FailsNewly() {
			facades = append(facades, &found.Facade)
		}
	}
	return report.New(facades, d.refusals), nil
}

// diffAll diffs the jobs that are not covered already, several at a time.
func (d *Differ) diffAll(ctx context.Context, jobs []*job, covered map[kube.Ref]bool, done func()) ([]*finding, error) {
	findings := make([][]*finding, len(jobs))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	for i, j := range jobs {
		group.Go(func() (err error) {
			defer done()
			defer func() {
				cause := recover()
				if cause != nil {
					err = fmt.Errorf("internal error at %s: %v", j.facade.Ref(), cause)
				}
			}()
			if !covered[j.facade.Ref()] {
				findings[i], err = d.diffTree(ctx, j)
			}
			return err
		})
	}
	err := group.Wait()
	return slices.Concat(findings...), err
}

// findRivals reports the objects that two facades would both make theirs. No dry run can
// show that, since it stores neither.
func findRivals(all []*finding) {
	first := map[kube.Ref]*finding{}
	for _, found := range all {
		for _, ref := range found.claims {
			other, taken := first[ref]
			if !taken {
				first[ref] = found
			} else if found.Failure == nil {
				found.Failure = &report.Failure{Reason: v1alpha1.ReasonOwnershipConflict}
				found.Failure.Message = fmt.Sprintf("%s would also be made by %s, and only one of the two can have it: derive its name from the facade's", ref, other.Ref)
			}
		}
	}
}
