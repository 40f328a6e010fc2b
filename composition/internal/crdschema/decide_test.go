package crdschema

import (
	"errors"
	"testing"

	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
)

// kindsByAuthor maps the name of each Composition and Facade to the kind that it defines.
type kindsByAuthor map[string]string

func (k kindsByAuthor) Composition(name string) *v1alpha1.Composition {
	if k[name] == "" {
		return nil
	}
	return &v1alpha1.Composition{Spec: v1alpha1.CompositionSpec{Content: v1alpha1.Content{Schema: &v1alpha1.Schema{Kind: k[name]}}}}
}

func (k kindsByAuthor) Facade(namespace, name string) *v1alpha1.Facade {
	if k[namespace+"/"+name] == "" {
		return nil
	}
	return &v1alpha1.Facade{Spec: v1alpha1.FacadeSpec{FacadeKind: k[namespace+"/"+name]}}
}

func TestDecide(t *testing.T) {
	type crd = apiextensionsv1.CustomResourceDefinition
	authors := kindsByAuthor{"app": "App", "moved": "Other", "ns/app": "App", "ns/moved": "Other"}
	composition := kube.Compositions.Ref("", "mine")
	facade := kube.Ref{Kind: "Facade", Namespace: "ns", Name: "mine"}
	signedBy := func(author string) func(*crd) {
		return func(live *crd) { live.Annotations[v1alpha1.AnnotationOwner] = author }
	}
	outdated := func(edit func(*crd)) func(*crd) {
		return func(live *crd) {
			live.Annotations[v1alpha1.AnnotationDigest] = "old"
			edit(live)
		}
	}
	describe := func(live *crd) { live.Spec.Versions[0].Schema.OpenAPIV3Schema.Description = "old" }

	for name, test := range map[string]struct {
		author kube.Ref
		// edit changes the CRD that the author has made before. Without it there is no CRD.
		edit   func(*crd)
		action Action
		code   diag.Code
		judged bool
	}{
		"no CRD":                              {author: composition, action: Create},
		"as requested":                        {author: composition, edit: func(*crd) {}, action: Leave},
		"not made by Segue":                   {author: composition, edit: func(live *crd) { live.Labels = nil }, action: Refuse, code: diag.CRDConflict},
		"a Facade defines it":                 {author: composition, edit: signedBy("Facade ns/app"), action: Refuse, code: diag.CRDConflict},
		"another Facade defines it":           {author: facade, edit: signedBy("Facade ns/app"), action: Refuse, code: diag.CRDConflict},
		"a Composition defines it":            {author: facade, edit: signedBy("Composition app"), action: Refuse, code: diag.CRDConflict},
		"taken over from a Composition":       {author: composition, edit: signedBy("Composition app"), action: Update},
		"its Facade has gone":                 {author: composition, edit: signedBy("Facade ns/gone"), action: Update},
		"its Facade has another kind":         {author: composition, edit: signedBy("Facade ns/moved"), action: Update},
		"its Composition has gone":            {author: facade, edit: signedBy("Composition gone"), action: Update},
		"its Composition has another kind":    {author: facade, edit: signedBy("Composition moved"), action: Update},
		"another schema":                      {author: composition, edit: outdated(describe), action: Update, judged: true},
		"another schema, never established":   {author: composition, edit: outdated(func(live *crd) { describe(live); live.Status.Conditions = nil }), action: Update},
		"another scope":                       {author: composition, edit: outdated(func(live *crd) { live.Spec.Scope = apiextensionsv1.ClusterScoped }), action: Refuse, code: diag.BreakingChange},
		"no served version":                   {author: composition, edit: outdated(func(live *crd) { live.Spec.Versions[0].Served = false }), action: Refuse, code: diag.CRDNotWritten},
		"being deleted, and to change":        {author: composition, edit: outdated(func(live *crd) { live.DeletionTimestamp = new(metav1.Unix(1, 0)) }), action: Wait, code: diag.CRDTerminating},
		"being deleted, and to stay as it is": {author: composition, edit: func(live *crd) { live.DeletionTimestamp = new(metav1.Unix(1, 0)) }, action: Leave},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			desired, err := ForFacade(v1alpha1.FacadeSpec{FacadeKind: "App"})
			g.Expect(err).NotTo(HaveOccurred())
			request := Request{Author: test.author, Desired: desired}
			var live *kube.Object
			if test.edit != nil {
				made := Decide(request, nil, authors).CRD
				made.Status.Conditions = []apiextensionsv1.CustomResourceDefinitionCondition{{Type: apiextensionsv1.Established, Status: apiextensionsv1.ConditionTrue}}
				test.edit(made)
				content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(made)
				g.Expect(err).NotTo(HaveOccurred())
				live = &kube.Object{Unstructured: &unstructured.Unstructured{Object: content}}
			}

			decision := Decide(request, live, authors)
			g.Expect(decision.Action).To(Equal(test.action))
			g.Expect(decision.Evolution != nil).To(Equal(test.judged))
			g.Expect(desired.Annotations).To(BeEmpty())
			if test.code != "" {
				g.Expect(decision.Problem.Code).To(Equal(test.code))
			}
			if test.action == Create || test.action == Update {
				g.Expect(decision.CRD.Annotations).To(Equal(map[string]string{
					v1alpha1.AnnotationOwner: test.author.String(), v1alpha1.AnnotationDigest: kube.Digest(desired.Spec),
				}))
			}
		})
	}
}

func TestDiagnose(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Diagnose(Breaks{{Path: "spec.a"}}).Reason).To(Equal(v1alpha1.ReasonBreakingChange))
	g.Expect(Diagnose(errors.New("no")).Reason).To(Equal(v1alpha1.ReasonCreateFacadeCRDFailed))
}

func TestDecideOnACRDOfKro(t *testing.T) {
	ofKro := map[string]string{"kro.run/owned": "true", "kro.run/resource-graph-definition-name": "app"}
	for name, test := range map[string]struct {
		labels  map[string]string
		from    v1alpha1.Predecessor
		refusal string
	}{
		"with takeOverFrom":        {labels: ofKro, from: v1alpha1.PredecessorKro},
		"without takeOverFrom":     {labels: ofKro, refusal: "set spec.takeOverFrom to kro"},
		"a child of an instance":   {labels: map[string]string{"kro.run/owned": "true"}, from: v1alpha1.PredecessorKro, refusal: "Segue did not make it"},
		"someone else's after all": {from: v1alpha1.PredecessorKro, refusal: "Segue did not make it"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			desired, err := ForFacade(v1alpha1.FacadeSpec{FacadeKind: "App"})
			g.Expect(err).NotTo(HaveOccurred())
			content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(desired)
			g.Expect(err).NotTo(HaveOccurred())
			live := kube.NewObject(content)
			live.SetLabels(test.labels)
			decision := Decide(Request{Author: kube.Compositions.Ref("", "mine"), Desired: desired, TakeOverFrom: test.from}, live, kindsByAuthor{})
			if test.refusal != "" {
				g.Expect(decision.Action).To(Equal(Refuse))
				g.Expect(decision.Problem.Message).To(ContainSubstring(test.refusal))
				return
			}
			g.Expect(decision.Action).To(Equal(Update))
			g.Expect(decision.CRD.Labels).To(Equal(map[string]string{v1alpha1.LabelFacadeCRD: "yes"}))
		})
	}
}
