package tests

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/api/v1alpha1"
)

// runOffline runs a command that must succeed without a word on stderr.
func runOffline(stdin string, args ...string) []byte {
	GinkgoHelper()
	command, stderr := exec.CommandContext(ctx, binary, args...), &bytes.Buffer{}
	command.Stdin, command.Stderr = strings.NewReader(stdin), stderr
	stdout, err := command.Output()
	Expect(err).NotTo(HaveOccurred(), "%s%s", stdout, stderr)
	Expect(stderr.String()).To(BeEmpty())
	return stdout
}

func renderOffline(stdin string, args ...string) []unstructured.Unstructured {
	GinkgoHelper()
	var list unstructured.UnstructuredList
	Expect(list.UnmarshalJSON(runOffline(stdin, append([]string{"render", "-o", "json"}, args...)...))).To(Succeed())
	return list.Items
}

func everySample() (entries []TableEntry) {
	compositions, _ := filepath.Glob("../samples/*/composition.yaml") // the pattern is valid
	for _, path := range compositions {
		name := filepath.Base(filepath.Dir(path))
		if _, err := os.Stat(filepath.Join(filepath.Dir(path), "main.go")); err == nil {
			// Its expander listens on loopback.
			entries = append(entries, Entry(name, sandboxOnly, name))
		} else {
			entries = append(entries, Entry(name, name))
		}
	}
	return entries
}

func rewriteFile(path string, edit func(string) string) {
	GinkgoHelper()
	Expect(os.WriteFile(path, []byte(edit(readFile(path))), 0o644)).To(Succeed())
}

// copyOfSample returns a directory with a sample. If that has a program, it runs
// until the spec ends, and the copy has its address.
func copyOfSample(name string) string {
	GinkgoHelper()
	dir, sample := GinkgoT().TempDir(), "../samples/"+name
	Expect(os.CopyFS(dir, os.DirFS(sample))).To(Succeed())
	if _, err := os.Stat(filepath.Join(dir, "main.go")); err != nil {
		return dir
	}
	rewriteFile(filepath.Join(dir, "expanderversion.yaml"), func(string) string { return servePeers() })
	return dir
}

// inventoryOf returns the children of a facade, and those of its nested facades.
func inventoryOf(facade object) (children []object) {
	GinkgoHelper()
	var plans v1alpha1.PlanList
	Expect(kube.List(ctx, &plans)).To(Succeed())
	uid := facade.uid()
	for _, plan := range plans.Items {
		if plan.Inventory == nil || plan.Inventory.Facade.UID != uid {
			continue
		}
		for _, stage := range plan.Inventory.Stages {
			for _, entry := range stage.Objects {
				child := object{schema.GroupVersion{Group: entry.Group, Version: entry.Version}.String(), entry.Kind, entry.Namespace, entry.Name}
				children = append(append(children, child), inventoryOf(child)...)
			}
		}
	}
	return children
}

// expectToBeApplied applies a rendered object in the controller's name, as a dry
// run. That changes no value and no field's owner only if the controller has applied
// just the same.
func expectToBeApplied(rendered, live *unstructured.Unstructured) {
	GinkgoHelper()
	applier := func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == ""
	}
	manager := live.GetManagedFields()[slices.IndexFunc(live.GetManagedFields(), applier)].Manager
	for field, keys := range map[string][]string{
		"labels":      {"applyset.kubernetes.io/part-of", v1alpha1.LabelStage},
		"annotations": {v1alpha1.AnnotationOwner, v1alpha1.AnnotationDigest},
	} {
		for _, key := range keys {
			mark, _, _ := unstructured.NestedString(live.Object, "metadata", field, key)
			Expect(unstructured.SetNestedField(rendered.Object, mark, "metadata", field, key)).To(Succeed())
		}
	}
	Expect(kube.Apply(ctx, client.ApplyConfigurationFromUnstructured(rendered), client.FieldOwner(manager), client.DryRunAll)).To(Succeed())
	for _, u := range []*unstructured.Unstructured{rendered, live} {
		u.SetManagedFields(slices.DeleteFunc(u.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return !applier(entry) }))
		u.SetResourceVersion("")
		delete(u.Object, "status")
	}
	Expect(rendered.Object).To(BeComparableTo(live.Object))
}

var _ = Describe("Without a cluster,", func() {
	DescribeTable("the cases pass of the sample", func(name string) {
		Expect(string(runOffline("", "test", copyOfSample(name)))).NotTo(ContainSubstring("warning"))
	}, everySample())

	DescribeTable("render gives what the controller applied for the sample", func(name string) {
		s, dir := newScenario(), copyOfSample(name)
		// The README's Composition has the chart sample's kind.
		own := strings.NewReplacer("kind: Site", "kind: $KIND", "\n  name: site", "\n  name: $PLURAL", "namespace: default", "namespace: $NS")
		var facade object
		for _, file := range []string{"expanderversion.yaml", "composition.yaml", "facade.yaml"} {
			path := filepath.Join(dir, file)
			if _, err := os.Stat(path); err != nil {
				continue
			}
			rewriteFile(path, func(text string) string { return s.expand(own.Replace(text)) })
			applied := applyIn("default", bundled(path))
			DeferCleanup(func() { applied.deleteAndWait() })
			applied.waitUntilReady()
			facade = applied
		}

		live, observed := map[object]*unstructured.Unstructured{}, []any{facade.get()}
		for _, child := range inventoryOf(facade) {
			live[child] = child.get()
			observed = append(observed, live[child])
		}
		encoded, err := json.Marshal(observed)
		Expect(err).NotTo(HaveOccurred())
		rendered := renderOffline(string(encoded), "-f", dir, "--observed", "-")
		Expect(rendered).To(And(HaveLen(len(live)), Not(BeEmpty())))
		for _, u := range rendered {
			child := object{u.GetAPIVersion(), u.GetKind(), u.GetNamespace(), u.GetName()}
			Expect(live).To(HaveKey(child))
			expectToBeApplied(&u, live[child])
		}
	}, everySample())

	// Another cluster may have added kinds in Kubernetes' groups.
	It("render knows each of the server's own kinds, and its scope", sandboxOnly, func() {
		_, lists, err := discovery.NewDiscoveryClientForConfigOrDie(cluster.Config()).ServerGroupsAndResources()
		if !discovery.IsGroupDiscoveryFailedError(err) { // another spec's API may be on its way out
			Expect(err).NotTo(HaveOccurred())
		}
		var manifests []string
		namespaced := map[string]bool{}
		for _, list := range lists {
			group, _, _ := strings.Cut(list.GroupVersion, "/")
			if strings.Contains(group, ".") && !strings.HasSuffix(group, ".k8s.io") {
				continue
			}
			for _, resource := range list.APIResources {
				if !strings.Contains(resource.Name, "/") {
					name := fmt.Sprint("object-", len(manifests))
					namespaced[name] = resource.Namespaced
					manifests = append(manifests, fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}}", list.GroupVersion, resource.Kind, name))
				}
			}
		}
		rendered := renderOffline("apiVersion: "+v1alpha1.GroupVersion.String()+"\nkind: Composition\nmetadata: {name: all}\nspec:\n"+
			indent("schema: {kind: All}\nnamespaceMode: explicit"+stages(stage("all", manifests...)), 2)+
			"\n---\n{apiVersion: "+facadeAPI+", kind: All, metadata: {name: all}}", "-f", "-")
		Expect(rendered).To(And(HaveLen(len(manifests)), Not(BeEmpty())))
		for _, u := range rendered {
			hasNamespace := u.GetNamespace() != ""
			Expect(hasNamespace).To(Equal(namespaced[u.GetName()]), u.GetKind())
		}
	})
})
