package tests

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/api/v1alpha1"
)

// visit is a run on an existing cluster, which it leaves as it found it. It deletes
// only what a spec has created, and what the controller has made of that.
type visit struct {
	// ours matches the names that come from this run's scenarios.
	ours *regexp.Regexp
	// found holds the CRDs and namespaces from before the run.
	found []object
	// made holds what the present spec has created, in order.
	made []object
	// facadeCRDs holds those that the specs' Compositions have served.
	facadeCRDs []object
}

// visiting is nil on the sandbox, which is thrown away whole.
var visiting *visit

func startVisit() {
	GinkgoHelper()
	Expect(object{"apps/v1", "Deployment", v1alpha1.SystemNamespace, "segue"}.exists()).To(BeTrue(),
		"Segue is not installed in the cluster at %s: run segue install first", cluster.config.Host)
	Expect(slices.Concat(everyObject(segueAPI, "Composition"), everyObject(segueAPI, "Plan"))).To(BeEmpty(),
		"Segue is in use in the cluster at %s, and the samples could overwrite what it serves: use another cluster, or delete these", cluster.config.Host)

	// A number of its own keeps the run's names apart from all that the cluster has.
	number := 10000 + rand.IntN(90000)
	scenarios = number * 1000
	v := &visit{ours: regexp.MustCompile(fmt.Sprintf(`(team-|case)%d\d{3}`, number)), found: crdsAndNamespaces()}

	role := applyIn("", readFile("testdata/permissions.yaml"))
	DeferCleanup(func() { role.delete() })
	Eventually(controllerMay("create", "widgets.team.example.com")).Should(BeTrue(), "the ClusterRole %s has not reached the controller's", role.name)
	DeferCleanup(v.end)
	visiting = v
}

// willApply records an object that is about to be created.
func (v *visit) willApply(o object) {
	GinkgoHelper()
	// What is in a scenario's namespace goes with it.
	if !v.ours.MatchString(o.namespace) && !slices.Contains(v.made, o) && !o.exists() {
		v.made = append(v.made, o)
	}
}

// willDelete records the CRD that a Composition leaves behind.
func (v *visit) willDelete(o object) {
	GinkgoHelper()
	if o.kind != "Composition" {
		return
	}
	if name, ok := o.value("status.crd").(string); ok {
		v.facadeCRDs = append(v.facadeCRDs, object{"apiextensions.k8s.io/v1", "CustomResourceDefinition", "", name})
	}
}

// endSpec removes what the spec has made. It leaves namespaces to go meanwhile,
// since they take seconds, and no later spec has their names.
func (v *visit) endSpec() {
	GinkgoHelper()
	made := v.made
	v.made = nil
	for _, o := range slices.Backward(made) {
		v.willDelete(o)
		o.discard()
	}
	Eventually(func() []object {
		return slices.DeleteFunc(slices.Clone(made), func(o object) bool { return o.kind == "Namespace" || !o.exists() })
	}).Should(BeEmpty(), "these stay in the cluster")
}

// end removes what Segue leaves by design: the CRDs of facades, and released children.
func (v *visit) end() {
	GinkgoHelper()
	left := func() []object {
		return slices.DeleteFunc(crdsAndNamespaces(), func(o object) bool {
			return slices.Contains(v.found, o) || !v.ours.MatchString(o.name) && !slices.Contains(v.facadeCRDs, o)
		})
	}
	for _, o := range left() {
		o.discard()
	}
	Eventually(left, "5m", "1s").Should(BeEmpty(), "these stay in the cluster")
}

func crdsAndNamespaces() []object {
	GinkgoHelper()
	return slices.Concat(everyObject("apiextensions.k8s.io/v1", "CustomResourceDefinition"), everyObject("v1", "Namespace"))
}

func everyObject(apiVersion, kind string) (all []object) {
	GinkgoHelper()
	for _, item := range listMetadata(apiVersion, kind) {
		all = append(all, object{apiVersion, kind, item.Namespace, item.Name})
	}
	return all
}

func listMetadata(apiVersion, kind string) []metav1.PartialObjectMetadata {
	GinkgoHelper()
	list := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: apiVersion, Kind: kind + "List"}}
	Expect(kube.List(ctx, list)).To(Succeed())
	return list.Items
}

// discard deletes an object unless it or its kind has gone.
func (o object) discard() {
	GinkgoHelper()
	if err := kube.Delete(ctx, o.empty()); !meta.IsNoMatchError(err) {
		Expect(client.IgnoreNotFound(err)).To(Succeed())
	}
}

// controllerRecords changes whenever the controller writes down what it has done.
func controllerRecords() string {
	GinkgoHelper()
	var versions []string
	for _, kind := range []string{"Composition", "CompositionRevision", "Plan"} {
		for _, item := range listMetadata(segueAPI, kind) {
			versions = append(versions, item.ResourceVersion)
		}
	}
	return strings.Join(versions, " ")
}
