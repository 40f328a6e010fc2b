package crds

import (
	"fmt"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/tracker"
)

// EstablishedKind returns the version of a CRD in which Segue reads its objects, or else why
// there is none. It makes no request, and tracks the CRD.
func EstablishedKind(reader *tracker.Reader, name string) (kube.Kind, *diag.Diagnostic) {
	crd := reader.CRD(name)
	switch {
	case crd == nil:
		err := fmt.Errorf("there is no CRD named %s: create it, or correct inputAPIGroup, which has the form plural.group", name)
		return kube.Kind{}, diag.Terminal(diag.UnknownKind, v1alpha1.ReasonMissingFacadeCRD, err)
	case len(crd.Served) == 0 && crd.Refusal != "":
		err := fmt.Errorf("the API server refuses the names of the CRD %s: %s", name, crd.Refusal)
		return kube.Kind{}, diag.Terminal(diag.CRDNotWritten, v1alpha1.ReasonCreateFacadeCRDFailed, err)
	case len(crd.Served) == 0:
		return kube.Kind{}, diag.Wait(diag.UnknownKind, v1alpha1.ReasonWaitingForCRD, "waiting for the API server to serve the CRD "+name)
	}
	return crdschema.ReadAmong(crd.Served, func(kind kube.Kind) (string, bool) { return kind.Version, kind.Version == crd.Storage }), nil
}
