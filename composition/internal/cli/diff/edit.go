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

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/cli/diff/report"
	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/internal/cli/offline"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/redact"
)

// reasonInvalid is that of a refusal by the API server.
const reasonInvalid = "Invalid"

// edit is an object of the files.
type edit struct {
	document files.Document
	kind     kube.Kind
	// after is the object as it would be stored. Until the edit is settled, it is
	// only the manifest. before is nil for a new object.
	before, after *kube.Object
	// used says that the forecast depends on it.
	used atomic.Bool
}

func (e *edit) differs() bool {
	return e.before == nil || !report.Same(e.before.Object, e.after.Object)
}

// readFiles goes from what defines kinds to what has them.
func (f *Forecast) readFiles(ctx context.Context, documents []files.Document) error {
	if err := f.readCompositions(ctx); err != nil {
		return err
	}
	var rest []files.Document
	for _, document := range documents {
		switch ref := kube.RefOf(document.Object); {
		case ref.GroupKind() == kube.CRDs.GroupKind():
			crd, err := decode[apiextensionsv1.CustomResourceDefinition](kube.NewObject(document.Object.DeepCopy().Object))
			if err != nil {
				return err
			}
			f.definitions.add(crd)
		case ref.Kind == kube.Namespaces.Kind:
			rest = slices.Insert(rest, 0, document)
			continue
		}
		rest = append(rest, document)
	}
	var later []files.Document
	for _, document := range rest {
		e, err := f.add(ctx, document)
		if kube.IsUnknownKind(err) {
			later = append(later, document)
			continue
		} else if e != nil && e.kind.Group == v1alpha1.GroupVersion.Group {
			err = f.readOwn(ctx, e)
		}
		if err != nil {
			return err
		}
	}
	if err := f.editCompositions(ctx); err != nil {
		return err
	}
	for _, document := range later {
		if _, err := f.add(ctx, document); kube.IsUnknownKind(err) {
			f.unknownKind(document, err)
		} else if err != nil {
			return err
		}
	}
	return f.readFacades(ctx)
}

// add places a document as kubectl would. It returns no edit for one that it sets aside.
func (f *Forecast) add(ctx context.Context, document files.Document) (*edit, error) {
	kind, err := f.kindWith(ctx, f.definitions, document.Object.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	content := document.Object.DeepCopy().Object
	delete(content, "status")
	object, err := manifest.NewObject(content)
	if err == nil {
		err = object.ResolveMapping(kind, v1alpha1.NamespaceModeExplicit, f.namespace)
	}
	if err != nil {
		return nil, f.setAside(reject{document: document, kind: kind, err: err})
	}
	if first := f.edits[object.Ref]; first != nil && !reflect.DeepEqual(first.document.Object, document.Object) {
		err := fmt.Errorf("%s is also at %s: remove one, or rename it", object.Ref, first.document.Position())
		return nil, f.setAside(reject{document: document, kind: kind, rival: object.Ref, err: err})
	}
	f.edits[object.Ref] = &edit{document: document, kind: kind, after: kube.NewObject(object.Content)}
	return f.edits[object.Ref], nil
}

// unknownKind refuses what is meant as a facade. Anything else is not for Segue.
func (f *Forecast) unknownKind(document files.Document, err error) {
	gvk := document.Object.GroupVersionKind()
	for name := range f.compositions {
		if groupOf(name) == gvk.Group {
			f.refuse(kube.RefOf(document.Object), reasonInvalid, fmt.Errorf("%s: %w", document.Position(), err))
			return
		}
	}
	f.problems = append(f.problems, diag.Diagnostic{Position: document.Source.Place(), Severity: diag.Warning, Message: err.Error()})
}

func (f *Forecast) refuse(ref kube.Ref, reason string, err error) {
	f.refusals = append(f.refusals, report.Refusal{Ref: report.Ref(ref), Reason: reason, Message: f.fileSecrets().Text(err.Error())})
	delete(f.edits, ref)
}

// settled notes an objection to an object. It returns any other error.
func (f *Forecast) settled(ref kube.Ref, err error) (accepted bool, _ error) {
	if refusal, ok := errors.AsType[*objection](err); ok {
		f.refuse(ref, refusal.reason, refusal.error)
		return false, nil
	}
	return err == nil, err
}

func (f *Forecast) fileSecrets() *redact.Secrets {
	secrets := &redact.Secrets{}
	for _, e := range f.edits {
		secrets.Learn(e.after.Object)
	}
	return secrets
}

// readOwn settles an object of one of Segue's kinds.
func (f *Forecast) readOwn(ctx context.Context, e *edit) error {
	ref := e.after.Ref()
	if accepted, err := f.settled(ref, f.settle(ctx, e)); !accepted {
		return err
	}
	e.used.Store(ref == kube.Contexts.Ref(ref.Namespace, pipeline.ContextName))
	if ref.Kind != "Facade" {
		return nil
	}
	facade, err := decode[v1alpha1.Facade](e.after)
	if err != nil {
		return err
	}
	e.used.Store(true)
	crd, err := crdschema.ForFacade(facade.Spec)
	if err != nil {
		err = &objection{v1alpha1.ReasonCreateFacadeCRDFailed, err}
	} else if crd, err = f.evolve(ctx, crd, facade.Annotations); crd != nil {
		f.definitions.add(crd)
	}
	_, err = f.settled(ref, err)
	return err
}

func (f *Forecast) readFacades(ctx context.Context) error {
	refs := slices.DeleteFunc(slices.SortedFunc(maps.Keys(f.edits), manifest.Compare), func(ref kube.Ref) bool {
		return f.compositions[crdName(f.edits[ref].kind)] == nil
	})
	errs := make([]error, len(refs))
	var group errgroup.Group
	group.SetLimit(workers)
	for i, ref := range refs {
		group.Go(func() error { errs[i] = f.settle(ctx, f.edits[ref]); return nil })
	}
	_ = group.Wait() // each has its own error
	for i, ref := range refs {
		if accepted, err := f.settled(ref, errs[i]); err != nil {
			return err
		} else if e := f.edits[ref]; accepted {
			e.used.Store(true)
			f.jobs[ref] = &job{composition: f.compositions[crdName(e.kind)], live: e.before, facade: e.after, touched: e.differs(), concerned: true}
		}
	}
	return nil
}

// settle finds what would be stored if the manifest took the place of the one that
// was last applied, whichever tool did that. What others have set stays.
func (f *Forecast) settle(ctx context.Context, e *edit) error {
	ref := e.after.Ref()
	stored, exists, err := f.stored(ctx, e.kind)
	var entries []metav1.ManagedFieldsEntry
	if exists {
		e.before, entries, err = f.client.GetWithFields(ctx, stored, ref.Namespace, ref.Name)
	}
	if err != nil {
		return fmt.Errorf("reading %s: %w", ref, err)
	}
	if e.before != nil {
		e.after = kube.NewObject(reapplied(e.before.Object, e.after.Object, entries))
	}
	if d := f.definitions[ref.GroupKind()]; d != nil {
		return e.admit(d)
	}
	var admitted *kube.Object
	if e.before == nil {
		admitted, err = f.client.Apply(ctx, e.kind, ref.Namespace, ref.Name, "kubectl", e.after.Object)
	} else {
		admitted, err = f.client.CheckUpdate(ctx, e.kind, e.before, e.after.Object)
	}
	switch {
	case err == nil:
		e.after = admitted
		return nil
	case kube.IsPermissionDenied(err), apierrors.IsNotFound(err) && f.edits[kube.Namespaces.Ref("", ref.Namespace)] != nil:
		// Whoever reviews an edit need not have the right to make it.
		crd, err := f.liveCRD(ctx, crdName(e.kind))
		if crd == nil {
			return cmp.Or(err, fmt.Errorf("the CRD of %s has gone", ref))
		}
		return e.admit(&offline.Definition{CRD: crd})
	case kube.Refused(err) && !apierrors.IsUnauthorized(err), refusedBySchema(err):
		return &objection{reasonInvalid, fmt.Errorf("%s: %w", e.document.Position(), err)}
	}
	return fmt.Errorf("checking %s: %w", ref, err)
}

func (e *edit) admit(d *offline.Definition) (err error) {
	if e.after, err = admit(d, e.after, e.kind.Version); err != nil {
		return &objection{reasonInvalid, fmt.Errorf("%s: %w", e.document.Position(), err)}
	}
	if e.before == nil {
		e.after = justCreated(e.after.Object)
	} else if !reflect.DeepEqual(e.before.Object["spec"], e.after.Object["spec"]) {
		e.after.SetGeneration(e.before.GetGeneration() + 1)
	}
	return nil
}

// reapplied takes the manifest's spec whole where nothing tells what was applied.
func reapplied(live, content map[string]any, entries []metav1.ManagedFieldsEntry) map[string]any {
	entries = slices.DeleteFunc(entries, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Subresource != "" || entry.Operation != metav1.ManagedFieldsOperationApply && entry.Manager != "kubectl-client-side-apply"
	})
	if len(entries) == 0 {
		live = kube.Merge(live, map[string]any{"spec": nil})
	}
	return kube.Merge(apply.Withdraw(live, content, entries), content)
}

// pointOutIgnored warns of the objects that play no part, and says whether any does.
func (f *Forecast) pointOutIgnored() (anyUsed bool) {
	for ref, e := range f.edits {
		if used := e.used.Load(); used || ref.Kind == kube.Namespaces.Kind || ref.Kind == kube.CRDs.Kind {
			anyUsed = anyUsed || used
			continue
		}
		why := "it is no Composition, configuration, Context or facade"
		if ref.Group == v1alpha1.GroupVersion.Group {
			why = "no Composition refers to it"
		}
		f.problems = append(f.problems, diag.Diagnostic{Position: e.document.Source.Place(), Severity: diag.Warning, Message: fmt.Sprintf("%s is ignored, since %s", ref, why)})
	}
	return anyUsed
}
