package diff

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/diff/report"
	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/target/dryrun"
)

// edit is an object of the files.
type edit struct {
	document files.Document
	kind     kube.Kind
	// before is nil for a new object. after is the manifest until dryRunEdit makes it the
	// object as it would be stored.
	before, after *kube.Object
	// used says that the report depends on the edit.
	used atomic.Bool
}

func (e *edit) differs() bool {
	return e.before == nil || !report.Same(e.before.Object, e.after.Object)
}

func isContext(ref kube.Ref) bool {
	return ref == kube.Contexts.Ref(ref.Namespace, pipeline.ContextName)
}

// readFiles turns the documents into edits. Those that define kinds come before those that
// have them.
func (d *Differ) readFiles(ctx context.Context, documents []files.Document) error {
	if err := d.readCompositions(ctx); err != nil {
		return err
	}
	for _, document := range documents {
		if kube.RefOf(document.Object).GroupKind() == kube.CRDs.GroupKind() {
			crd, err := decode[apiextensionsv1.CustomResourceDefinition](kube.NewObject(document.Object.DeepCopy().Object))
			if err != nil {
				return err
			}
			d.crds.Add(crd)
		}
	}
	unmapped, err := d.addEdits(ctx, documents)
	if err != nil {
		return err
	}
	if err := d.editFacadeKinds(ctx); err != nil {
		return err
	}
	if err := d.editCompositions(ctx); err != nil {
		return err
	}
	for _, document := range unmapped {
		_, err := d.addEdit(ctx, document)
		if kube.IsUnknownKind(err) {
			d.reportUnknownKind(document, err)
		} else if err != nil {
			return err
		}
	}
	return d.editFacades(ctx)
}

// addEdits adds the documents, and makes a dry run of those of Segue's own kinds. It returns
// those whose kinds are not known yet.
func (d *Differ) addEdits(ctx context.Context, documents []files.Document) (unmapped []files.Document, _ error) {
	// The Namespaces go first, since a dry run in one of them has to know that it is to come.
	var namespaces, others []files.Document
	for _, document := range documents {
		if document.Object.GetKind() == kube.Namespaces.Kind {
			namespaces = append(namespaces, document)
		} else {
			others = append(others, document)
		}
	}
	for _, document := range slices.Concat(namespaces, others) {
		e, err := d.addEdit(ctx, document)
		switch {
		case kube.IsUnknownKind(err):
			unmapped = append(unmapped, document)
		case err != nil:
			return nil, err
		case e != nil && e.kind.Group == v1alpha1.GroupVersion.Group:
			ref := e.after.Ref()
			e.used.Store(isContext(ref))
			if err := d.recordRefusal(ref, d.dryRunEdit(ctx, e)); err != nil {
				return nil, err
			}
		}
	}
	return unmapped, nil
}

// addEdit resolves a document's mapping as kubectl would. It returns no edit for a document
// that it sets aside.
func (d *Differ) addEdit(ctx context.Context, document files.Document) (*edit, error) {
	kind, err := d.cluster.KindWith(ctx, d.crds, document.Object.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	content := document.Object.DeepCopy().Object
	delete(content, "status")
	object, err := manifest.NewObject(content)
	if err == nil {
		err = object.ResolveMapping(kind, v1alpha1.NamespaceModeExplicit, d.namespace)
	}
	if err != nil {
		return nil, d.setAside(reject{document: document, kind: kind, cause: err})
	}
	if first, ok := d.edits[object.Ref]; ok && !reflect.DeepEqual(first.document.Object, document.Object) {
		err := fmt.Errorf("%s is also at %s: remove one, or rename it", object.Ref, first.document.Position())
		return nil, d.setAside(reject{document: document, kind: kind, rival: object.Ref, cause: err})
	}
	d.edits[object.Ref] = &edit{document: document, kind: kind, after: kube.NewObject(object.Content)}
	return d.edits[object.Ref], nil
}

// editsWhere names the edits of some kinds, in order.
func (d *Differ) editsWhere(match func(kube.Kind) bool) []kube.Ref {
	refs := slices.SortedFunc(maps.Keys(d.edits), manifest.Compare)
	return slices.DeleteFunc(refs, func(ref kube.Ref) bool { return !match(d.edits[ref].kind) })
}

// editFacades makes a job of each facade in the files that the server would accept.
func (d *Differ) editFacades(ctx context.Context) error {
	refs := d.editsWhere(d.isFacade)
	errs := make([]error, len(refs))
	var group errgroup.Group
	group.SetLimit(workers)
	for i, ref := range refs {
		group.Go(func() error {
			errs[i] = d.dryRunEdit(ctx, d.edits[ref])
			return nil
		})
	}
	_ = group.Wait() // each has its own error
	for i, ref := range refs {
		if err := d.recordRefusal(ref, errs[i]); err != nil {
			return err
		}
		if e, ok := d.edits[ref]; ok {
			e.used.Store(true)
			d.jobs[ref] = &job{composition: d.compositions[crdName(e.kind)], live: e.before, facade: e.after, touched: e.differs(), concerned: true}
		}
	}
	return nil
}

// dryRunEdit finds what the server would store for an edit. A refusal is a *diag.Diagnostic.
func (d *Differ) dryRunEdit(ctx context.Context, e *edit) error {
	ref := e.after.Ref()
	client := d.cluster.Client()
	stored, exists, err := d.cluster.StoredKind(ctx, e.kind)
	var managers []metav1.ManagedFieldsEntry
	if exists {
		e.before, managers, err = client.GetWithFields(ctx, stored, ref.Namespace, ref.Name)
	}
	if err != nil {
		return fmt.Errorf("reading %s: %w", ref, err)
	}
	crd, isEdited := d.crds[ref.GroupKind()]
	if e.before != nil && isEdited {
		e.before = crd.Converted(e.before, e.kind.Version)
	}
	if e.before != nil {
		e.after = dryrun.Reapplied(e.before, e.after.Object, managers)
	}
	if isEdited {
		return e.admit(crd)
	}

	var admitted *kube.Object
	if e.before == nil {
		admitted, err = client.Apply(ctx, e.kind, ref.Namespace, ref.Name, "kubectl", e.after.Object)
	} else {
		admitted, err = client.CheckUpdate(ctx, e.kind, e.before, e.after.Object)
	}
	switch {
	case err == nil:
		e.after = admitted
		return nil
	case kube.IsPermissionDenied(err), apierrors.IsNotFound(err) && d.edits[kube.Namespaces.Ref("", ref.Namespace)] != nil:
		// Whoever reviews an edit need not have the permission to make it.
		crd, err := d.liveCRD(ctx, crdName(e.kind))
		if crd == nil {
			return cmp.Or(err, fmt.Errorf("the CRD of %s has gone", ref))
		}
		return e.admit(&dryrun.CRD{Definition: crd})
	case kube.Refused(err) && !apierrors.IsUnauthorized(err), refusedBySchema(err):
		return invalid(e.document, err)
	}
	return fmt.Errorf("checking %s: %w", ref, err)
}

// admit checks an edit against a CRD where the server cannot.
func (e *edit) admit(crd *dryrun.CRD) error {
	admitted, err := crd.Admit(e.after, e.kind.Version)
	if err != nil {
		return invalid(e.document, err)
	}
	e.after = admitted
	if e.before == nil {
		e.after = dryrun.Created(admitted.Object)
	} else if !reflect.DeepEqual(e.before.Object["spec"], admitted.Object["spec"]) {
		e.after.SetGeneration(e.before.GetGeneration() + 1)
	}
	return nil
}

// invalid is the Diagnostic for a document that the API server would refuse.
func invalid(document files.Document, err error) *diag.Diagnostic {
	return diag.Terminal(diag.InvalidObject, string(metav1.StatusReasonInvalid), fmt.Errorf("%s: %w", document.Position(), err))
}

// recordRefusal reports an edit as refused, and drops it, if err is a *diag.Diagnostic. It
// returns any other error.
func (d *Differ) recordRefusal(ref kube.Ref, err error) error {
	problem, ok := errors.AsType[*diag.Diagnostic](err)
	if !ok {
		return err
	}
	d.refuse(ref, problem)
	return nil
}

func (d *Differ) refuse(ref kube.Ref, problem *diag.Diagnostic) {
	d.refusals = append(d.refusals, report.Refusal{Ref: report.Ref(ref), Reason: problem.Reason, Message: d.fileSecrets().Text(problem.Message)})
	delete(d.edits, ref)
}

func crdName(kind kube.Kind) string { return kind.Resource + "." + kind.Group }

func decode[T any](object *kube.Object) (*T, error) {
	typed := new(T)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed); err != nil {
		return nil, fmt.Errorf("reading %s: %w", object.Ref(), err)
	}
	return typed, nil
}
