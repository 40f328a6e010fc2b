package tests

import (
	"bufio"
	"errors"
	"io"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gcustom"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	k8stypes "k8s.io/apimachinery/pkg/types"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/segue-project/segue/internal/fieldpath"
)

// object names an object of the cluster, which may not exist.
type object struct {
	apiVersion, kind, namespace, name string
}

func (o object) empty() *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	u.SetAPIVersion(o.apiVersion)
	u.SetKind(o.kind)
	u.SetNamespace(o.namespace)
	u.SetName(o.name)
	return u
}

// get returns the object, or nil if it or its kind does not exist.
func (o object) get() *unstructured.Unstructured {
	GinkgoHelper()
	u := o.empty()
	err := kube.Get(ctx, client.ObjectKeyFromObject(u), u)
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return nil
	}
	Expect(err).NotTo(HaveOccurred())
	return u
}

func (o object) exists() bool { return o.get() != nil }

// uid is empty if the object does not exist.
func (o object) uid() k8stypes.UID {
	if u := o.get(); u != nil {
		return u.GetUID()
	}
	return ""
}

func (o object) deleting() bool {
	u := o.get()
	return u != nil && u.GetDeletionTimestamp() != nil
}

// field returns a function that reads a getter-style path, for Eventually.
func (o object) field(path string) func() any {
	GinkgoHelper()
	parsed, err := fieldpath.Parse(path)
	Expect(err).NotTo(HaveOccurred())
	return func() any {
		u := o.get()
		if u == nil {
			return nil
		}
		value, _ := parsed.Get(u.Object)
		return value
	}
}

func (o object) value(path string) any { return o.field(path)() }

func (o object) yaml() string {
	GinkgoHelper()
	text, err := yaml.Marshal(o.get())
	Expect(err).NotTo(HaveOccurred())
	return string(text)
}

func mergePatch(text string) client.Patch {
	GinkgoHelper()
	body, err := yaml.YAMLToJSON([]byte(text))
	Expect(err).NotTo(HaveOccurred())
	return client.RawPatch(k8stypes.MergePatchType, body)
}

// patch merges YAML into the object.
func (o object) patch(text string) {
	GinkgoHelper()
	Expect(kube.Patch(ctx, o.empty(), mergePatch(text))).To(Succeed())
}

func (o object) patchStatus(text string) {
	GinkgoHelper()
	Expect(kube.Status().Patch(ctx, o.empty(), mergePatch(text))).To(Succeed())
}

// hold gives the object a finalizer, and letGo takes all its finalizers away.
func (o object) hold()  { o.patch(`metadata: {finalizers: [example.com/hold]}`) }
func (o object) letGo() { o.patch(`metadata: {finalizers: null}`) }

func (o object) delete(options ...client.DeleteOption) {
	GinkgoHelper()
	if visiting != nil {
		visiting.willDelete(o)
	}
	Expect(kube.Delete(ctx, o.empty(), options...)).To(Succeed())
}

func (o object) deleteAndWait(options ...client.DeleteOption) {
	GinkgoHelper()
	o.delete(options...)
	Eventually(o.get).Should(BeNil())
}

// events returns a function that lists the object's events as "Reason: message",
// oldest first.
func (o object) events() func() []string {
	uid := o.uid()
	return func() []string {
		GinkgoHelper()
		var list corev1.EventList
		Expect(kube.List(ctx, &list, client.MatchingFields{"involvedObject.uid": string(uid)})).To(Succeed())
		lines := make([]string, len(list.Items))
		for i, event := range list.Items {
			lines[i] = event.Reason + ": " + event.Message
		}
		return lines
	}
}

// condition is a condition of any kind of object.
type condition struct {
	Status, Reason, Message string
	// Current says that it describes the object's generation.
	Current bool
}

// condition returns a function that reads one, for Eventually. An absent one is zero.
func (o object) condition(name string) func() condition {
	return func() condition {
		u := o.get()
		if u == nil {
			return condition{}
		}
		list, _, _ := unstructured.NestedSlice(u.Object, "status", "conditions")
		for _, item := range list {
			if fields, _ := item.(map[string]any); fields["type"] == name {
				text := func(key string) string { value, _ := fields[key].(string); return value }
				return condition{text("status"), text("reason"), text("message"), fields["observedGeneration"] == u.GetGeneration()}
			}
		}
		return condition{}
	}
}

func (o object) ready() condition { return o.condition("Ready")() }

func (o object) waitUntilReady() {
	GinkgoHelper()
	Eventually(o.ready).Should(beTrue())
}

// beTrue matches a condition that holds for the current generation.
func beTrue() types.GomegaMatcher {
	return gcustom.MakeMatcher(func(c condition) (bool, error) { return c.Status == "True" && c.Current, nil }).WithMessage("be True for the current generation")
}

// say matches a current condition with this reason, whose message has all the parts.
func say(reason string, parts ...string) types.GomegaMatcher {
	matchers := []types.GomegaMatcher{HaveField("Reason", reason), HaveField("Current", true)}
	for _, part := range parts {
		matchers = append(matchers, HaveField("Message", ContainSubstring(part)))
	}
	return SatisfyAll(matchers...)
}

// applyIn applies the objects of a YAML stream, and returns the last. It waits
// for kinds that are just being installed.
func applyIn(namespace, text string) object {
	GinkgoHelper()
	if strings.Contains(text, "127.0.0.1:") {
		needSandbox("a controller that reaches this machine's loopback")
	}
	var last object
	for documents := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text))); ; {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return last
		}
		Expect(err).NotTo(HaveOccurred())
		u := &unstructured.Unstructured{}
		Expect(utilyaml.Unmarshal(document, &u.Object)).To(Succeed(), "in:\n%s", document)
		if u.Object == nil {
			continue
		}
		Eventually(func() error {
			namespaced, err := kube.IsObjectNamespaced(u)
			if err == nil {
				if namespaced && u.GetNamespace() == "" {
					u.SetNamespace(namespace)
				}
				if visiting != nil {
					visiting.willApply(object{u.GetAPIVersion(), u.GetKind(), u.GetNamespace(), u.GetName()})
				}
				err = kube.Apply(ctx, client.ApplyConfigurationFromUnstructured(u), client.FieldOwner("tester"), client.ForceOwnership)
			}
			if err != nil && !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
				return StopTrying("applying " + u.GetKind() + " " + u.GetName()).Wrap(err)
			}
			return err
		}).Should(Succeed())
		last = object{u.GetAPIVersion(), u.GetKind(), u.GetNamespace(), u.GetName()}
	}
}

func decodeObject(text string) *unstructured.Unstructured {
	GinkgoHelper()
	u := &unstructured.Unstructured{}
	Expect(utilyaml.Unmarshal([]byte(text), &u.Object)).To(Succeed(), "in:\n%s", text)
	return u
}
