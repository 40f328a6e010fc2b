package diff

import (
	"fmt"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
)

// reject is an object of the files that cannot be an edit. That is a fault only if
// it would have played a part.
type reject struct {
	document files.Document
	kind     kube.Kind
	// rival names the edit that has its name already, if that is the cause.
	rival kube.Ref
	err   error
}

func (r reject) fault() error { return fmt.Errorf("%s: %w", r.document.Position(), r.err) }

// setAside keeps a reject for judgeRejects, unless its kind always plays a part.
func (f *Forecast) setAside(r reject) error {
	if r.kind.Group == v1alpha1.GroupVersion.Group || r.kind.GroupKind() == kube.CRDs.GroupKind() {
		return r.fault()
	}
	f.rejects = append(f.rejects, r)
	return nil
}

// judgeRejects fails for a facade, and for the rival of an edit that is used. It
// warns of the rest.
func (f *Forecast) judgeRejects() error {
	for _, r := range f.rejects {
		if first := f.edits[r.rival]; f.compositions[crdName(r.kind)] != nil || first != nil && first.used.Load() {
			return r.fault()
		}
		message := f.fileSecrets().Text(fmt.Sprintf("the %s is ignored (%v)", r.kind.Kind, r.err))
		f.problems = append(f.problems, diag.Diagnostic{Position: r.document.Source.Place(), Severity: diag.Warning, Message: message})
	}
	return nil
}
