package crdschema

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compat/kro"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
)

// Action is what to do with a CRD.
type Action string

// The actions.
const (
	Create Action = "Create"
	Leave  Action = "Leave"
	Update Action = "Update"
	// Wait means that the CRD can be created once the old one has gone.
	Wait   Action = "Wait"
	Refuse Action = "Refuse"
)

// Request asks for the CRD that a Composition or a Facade defines.
type Request struct {
	// Author is the Composition or the Facade.
	Author  kube.Ref
	Desired *apiextensionsv1.CustomResourceDefinition
	// Allowed lists the paths at which the author allows breaking changes.
	Allowed []string
	// Revisions is the result of VersionsByRevision for the author's revisions.
	Revisions map[string]string
	// TakeOverFrom names the controller whose CRD may be taken.
	TakeOverFrom v1alpha1.Predecessor
}

// Authors looks up the objects that may define a CRD. Each method returns nil if there is
// no such object.
type Authors interface {
	Composition(name string) *v1alpha1.Composition
	Facade(namespace, name string) *v1alpha1.Facade
}

// Decision is the answer to a Request.
type Decision struct {
	Action Action
	// CRD is what to write, for Create and Update.
	CRD *apiextensionsv1.CustomResourceDefinition
	// Current is the CRD that an Update replaces.
	Current *apiextensionsv1.CustomResourceDefinition
	// Evolution is set if an Update could harm facades. The update may then be made only
	// if Evolution finds no breaks among the objects of Kind.
	Evolution *Evolution
	Kind      kube.Kind
	// Problem is the reason for Wait and Refuse.
	Problem *diag.Diagnostic
}

// Decide says what to do with a CRD. live is nil if there is none. It never changes a CRD
// that another object still defines, or that Segue did not make and is not told to take over.
func Decide(request Request, live *kube.Object, authors Authors) Decision {
	name := request.Desired.Name
	author := request.Author.String()
	digest := kube.Digest(request.Desired.Spec)
	if live == nil {
		return Decision{Action: Create, CRD: sign(request.Desired.DeepCopy(), author, digest)}
	}

	signer := live.Annotation(v1alpha1.AnnotationOwner)
	isSegues := live.Label(v1alpha1.LabelFacadeCRD) == "yes"
	definition := kro.DefinitionOf(live)
	takesOver := definition != "" && request.TakeOverFrom == v1alpha1.PredecessorKro
	switch {
	case !isSegues && !takesOver && definition != "" && request.Author.Kind == kube.Compositions.Kind:
		return conflict(fmt.Errorf("kro made the CRD %s for the ResourceGraphDefinition %s, so it is left as it is: "+
			"stop kro and set spec.takeOverFrom to kro, or choose another kind", name, definition))
	case !isSegues && !takesOver:
		return conflict(fmt.Errorf("the CRD %s exists and Segue did not make it, so it is left as it is: name it in inputAPIGroup, or choose another kind", name))
	case signer != author && stillDefines(signer, request, authors):
		return conflict(fmt.Errorf("the CRD %s is defined by %s: change it there, or choose another kind", name, signer))
	case signer == author && live.Annotation(v1alpha1.AnnotationDigest) == digest && !takesOver:
		return Decision{Action: Leave}
	case live.Deleting():
		problem := diag.Wait(diag.CRDTerminating, v1alpha1.ReasonWaitingForCRD, "waiting for the old CRD, which is being deleted, to go")
		return Decision{Action: Wait, Problem: problem}
	}

	decision, err := decideUpdate(request, live)
	if err != nil {
		return Decision{Action: Refuse, Problem: Diagnose(err)}
	}
	if takesOver {
		kro.UnmarkCRD(&decision.CRD.ObjectMeta)
		metav1.SetMetaDataLabel(&decision.CRD.ObjectMeta, v1alpha1.LabelFacadeCRD, "yes")
	}
	sign(decision.CRD, author, digest)
	return decision
}

func conflict(err error) Decision {
	return Decision{Action: Refuse, Problem: diag.Terminal(diag.CRDConflict, v1alpha1.ReasonCreateFacadeCRDFailed, err)}
}

// sign records on a CRD which object defines it, and as what.
func sign(crd *apiextensionsv1.CustomResourceDefinition, author, digest string) *apiextensionsv1.CustomResourceDefinition {
	metav1.SetMetaDataAnnotation(&crd.ObjectMeta, v1alpha1.AnnotationOwner, author)
	metav1.SetMetaDataAnnotation(&crd.ObjectMeta, v1alpha1.AnnotationDigest, digest)
	return crd
}

// stillDefines says whether the object that has signed the requested CRD still defines it.
// A Composition that takes over a kind from another takes its CRD too. Claimants decides
// between those two.
func stillDefines(signer string, request Request, authors Authors) bool {
	kind, name, _ := strings.Cut(signer, " ")
	switch {
	case kind == "Facade":
		namespace, name, _ := strings.Cut(name, "/")
		facade := authors.Facade(namespace, name)
		return facade != nil && FacadeCRDName(facade.Spec) == request.Desired.Name
	case kind == kube.Compositions.Kind && request.Author.Kind != kube.Compositions.Kind:
		composition := authors.Composition(name)
		return composition != nil && Defines(composition.Spec) && CRDName(composition.Spec) == request.Desired.Name
	}
	return false
}

func decideUpdate(request Request, live *kube.Object) (Decision, error) {
	current := &apiextensionsv1.CustomResourceDefinition{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, current); err != nil {
		return Decision{}, err
	}
	// The API server keeps the field managers of an update that names none.
	current.ManagedFields = nil
	next, err := Updated(current, request.Desired)
	if err != nil {
		return Decision{}, err
	}
	kind, established, err := StoredKind(current)
	if !established {
		return Decision{Action: Update, CRD: next, Current: current}, err
	}
	if IsConverted(current) || IsConverted(next) {
		evolution, err := evolveVersions(current, next, request)
		return Decision{Action: Update, CRD: next, Current: current, Evolution: evolution, Kind: kind}, err
	}
	from, _ := ReadVersion(current)
	to, _ := ReadVersion(next)
	evolution, err := NewEvolution(from, to, request.Allowed)
	return Decision{Action: Update, CRD: next, Current: current, Evolution: evolution, Kind: kind}, err
}

// StoredKind returns the kind in which a live CRD's objects are read, and whether it can
// have any.
func StoredKind(crd *apiextensionsv1.CustomResourceDefinition) (kube.Kind, bool, error) {
	if !apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) {
		return kube.Kind{}, false, nil
	}
	version, served := ReadVersion(crd)
	if !served {
		return kube.Kind{}, false, fmt.Errorf("the CRD %s serves no version, so its facades cannot be checked: serve one", crd.Name)
	}
	return kube.KindOf(crd, version), true, nil
}

// Diagnose returns the Diagnostic for an error that keeps a CRD from being made or written.
func Diagnose(err error) *diag.Diagnostic {
	_, breaks := errors.AsType[Breaks](err)
	_, immutable := errors.AsType[*ImmutableError](err)
	_, stored := errors.AsType[*StoredVersionError](err)
	if breaks || immutable || stored {
		return diag.Terminal(diag.BreakingChange, v1alpha1.ReasonBreakingChange, err)
	}
	return diag.Terminal(diag.CRDNotWritten, v1alpha1.ReasonCreateFacadeCRDFailed, err)
}
