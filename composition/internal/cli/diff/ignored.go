package diff

import (
	"fmt"
	"strings"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
)

// reject is an object of the files that cannot be an edit. That is an error only if the
// object would have played a part.
type reject struct {
	document files.Document
	kind     kube.Kind
	// rival names the edit that has the object's name already, if that is the cause.
	rival kube.Ref
	cause error
}

func (r reject) err() error { return fmt.Errorf("%s: %w", r.document.Position(), r.cause) }

// setAside keeps a reject for judgeRejects. It fails at once for a kind that always plays a part.
func (d *Differ) setAside(r reject) error {
	if r.kind.Group == v1alpha1.GroupVersion.Group || r.kind.GroupKind() == kube.CRDs.GroupKind() {
		return r.err()
	}
	d.rejects = append(d.rejects, r)
	return nil
}

// judgeRejects fails for a facade, and for the rival of an edit that is used. It warns of the rest.
func (d *Differ) judgeRejects() error {
	for _, r := range d.rejects {
		rival := d.edits[r.rival]
		if d.isFacade(r.kind) || rival != nil && rival.used.Load() {
			return r.err()
		}
		d.warn(r.document, d.fileSecrets().Text(fmt.Sprintf("the %s is ignored (%v)", r.kind.Kind, r.cause)))
	}
	return nil
}

// reportUnknownKind refuses a document in the group of a facade kind, since it is meant as a
// facade. It only warns of any other.
func (d *Differ) reportUnknownKind(document files.Document, err error) {
	for crd := range d.compositions {
		_, group, _ := strings.Cut(crd, ".")
		if group == document.Object.GroupVersionKind().Group {
			d.refuse(kube.RefOf(document.Object), invalid(document, err))
			return
		}
	}
	d.warn(document, err.Error())
}

// warnOfUnused warns of the edits that play no part, and says whether any edit does.
func (d *Differ) warnOfUnused() (anyUsed bool) {
	for ref, e := range d.edits {
		switch {
		case e.used.Load():
			anyUsed = true
		case ref.Kind == kube.Namespaces.Kind, ref.Kind == kube.CRDs.Kind:
		case ref.Group == v1alpha1.GroupVersion.Group:
			d.warn(e.document, ref.String()+" is ignored, since no Composition refers to it")
		default:
			d.warn(e.document, ref.String()+" is ignored, since it is no Composition, configuration, Context or facade")
		}
	}
	return anyUsed
}

func (d *Differ) warn(document files.Document, message string) {
	d.problems = append(d.problems, diag.Diagnostic{Position: document.Source.Place(), Severity: diag.Warning, Message: message})
}
