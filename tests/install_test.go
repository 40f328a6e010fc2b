package tests

import (
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/creack/pty"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/sandbox"
	"github.com/segue-project/segue/tests/internal/proxy"
)

const (
	installedComposition = `
apiVersion: composition.google.com/v1alpha1
kind: Composition
metadata: {name: note}
spec:
  schema: {kind: Note, spec: {text: string}}
  expanders: [{name: only, template: "{apiVersion: v1, kind: ConfigMap, metadata: {name: note}}"}]`

	installedFacade = `{apiVersion: ` + facadeAPI + `, kind: Note, metadata: {name: first}, spec: {}}`

	predecessor = `
{apiVersion: v1, kind: Namespace, metadata: {name: composition-system}}
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: contexts.composition.google.com}, spec: {
  group: composition.google.com, scope: Namespaced, names: {kind: Context, plural: contexts},
  versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {
    spec: {type: object, properties: {project: {type: string}}}}}}}]}}
---
{apiVersion: composition.google.com/v1alpha1, kind: Context, metadata: {name: context, namespace: default}, spec: {project: old}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: composition-controller-manager, namespace: composition-system}, spec: {
  selector: {matchLabels: {app: old}}, template: {metadata: {labels: {app: old}}, spec: {containers: [{name: manager, image: old}]}}}}`
)

// The specs follow one cluster, which is their own, from its first install to its last uninstall.
var _ = Describe("segue install and uninstall", Ordered, sandboxOnly, func() {
	const container = "spec.template.spec.containers[0]"
	var (
		own        *sandbox.Sandbox
		namespace  = object{"v1", "Namespace", "", v1alpha1.SystemNamespace}
		deployment = object{"apps/v1", "Deployment", v1alpha1.SystemNamespace, "segue"}
	)
	crd := func(name string) object {
		return object{"apiextensions.k8s.io/v1", "CustomResourceDefinition", "", name}
	}
	plans := crd("plans.composition.google.com")
	start := func(line string) cliRun {
		GinkgoHelper()
		return launchCLI(cliCommand(binary, append(strings.Fields(line), "--kubeconfig", own.Kubeconfig())...))
	}
	// runController runs the controller as the ServiceAccount, in place of the Pods that the
	// sandbox only simulates.
	runController := func() *process {
		GinkgoHelper()
		account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.SystemNamespace, Name: "segue"}}
		token := &authenticationv1.TokenRequest{}
		Expect(kube.SubResource("token").Create(ctx, account, token)).To(Succeed())
		config, err := clientcmd.LoadFromFile(own.Kubeconfig())
		Expect(err).NotTo(HaveOccurred())
		config.AuthInfos[config.Contexts[config.CurrentContext].AuthInfo] = &clientcmdapi.AuthInfo{Token: token.Status.Token}
		path := GinkgoT().TempDir() + "/kubeconfig"
		Expect(clientcmd.WriteToFile(*config, path)).To(Succeed())
		p := newController(path, "--leader-elect")
		p.start()
		DeferCleanup(p.stop)
		return p
	}

	BeforeAll(func() {
		var err error
		own, err = sandbox.Start(ctx, sandbox.Options{Progress: os.Stderr})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(own.Stop)
	})
	BeforeEach(func() {
		shared := kube
		DeferCleanup(func() { kube = shared })
		var err error
		kube, err = client.New(own.Config(), client.Options{Scheme: shared.Scheme()})
		Expect(err).NotTo(HaveOccurred())
	})

	It("changes nothing for a dry run, bad input, or a user without the permissions", func() {
		Expect(start("install --dry-run --image segue:v1").exits(0)).To(And(HavePrefix("---\napiVersion: v1\nkind: Namespace\n"), ContainSubstring("image: segue:v1\n")))
		Expect(start("install --image=").exits(1)).To(ContainSubstring("is not the name of an image"))
		Expect(start("install --image https://registry.example.com/segue").exits(1)).To(ContainSubstring("is not the name of an image"))
		Expect(start("uninstall").exits(0)).To(ContainSubstring("Segue is not installed"))
		nobody, err := own.KubeconfigFor("nobody")
		Expect(err).NotTo(HaveOccurred())
		Expect(launchCLI(cliCommand(binary, "install", "--kubeconfig", nobody)).exits(1)).To(ContainSubstring("forbidden"))
		Expect(namespace.exists()).To(BeFalse())
	})

	It("installs Pods that the restricted profile admits, and says that the image is not published", func() {
		Expect(start("install").exits(0)).To(And(ContainSubstring("No such image is published"), HaveSuffix("The Pods are ready.\n")))
		Expect(deployment.value("status.availableReplicas")).To(BeEquivalentTo(2))
		Expect(namespace.value(`metadata.labels["pod-security.kubernetes.io/enforce"]`)).To(Equal("restricted"))

		By("seeing that the profile is in force")
		var pods corev1.PodList
		Expect(kube.List(ctx, &pods, client.InNamespace(v1alpha1.SystemNamespace))).To(Succeed())
		lax := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.SystemNamespace, Name: "lax"}, Spec: pods.Items[0].Spec}
		Expect(kube.Create(ctx, lax.DeepCopy(), client.DryRunAll)).To(Succeed())
		lax.Spec.SecurityContext = nil
		Expect(kube.Create(ctx, lax, client.DryRunAll)).To(MatchError(ContainSubstring(`violates PodSecurity "restricted`)))

		Eventually(controllerMay("create", "plans."+v1alpha1.GroupVersion.Group)).Should(BeTrue())
		Expect(controllerMay("get", "secrets")()).To(BeFalse())
	})

	It("changes nothing when it is run again, and leaves the aggregated rules", func() {
		role := object{"rbac.authorization.k8s.io/v1", "ClusterRole", "", "segue-controller"}
		rules := role.value("rules")
		Expect(rules).NotTo(BeEmpty())
		Expect(start("install").exits(0)).To(And(ContainSubstring("ClusterRole segue-controller unchanged"), ContainSubstring("Deployment segue unchanged"),
			Not(MatchRegexp("created|deleted")), ContainSubstring("That is the image it had")))
		Expect(role.value("rules")).To(Equal(rules))
		Expect(deployment.value("metadata.generation")).To(BeEquivalentTo(1))
	})

	It("keeps the image, the permissions and the size unless it is told otherwise", func() {
		start("install --image registry.example.com/segue:v1 --unrestricted").exits(0)
		Eventually(controllerMay("get", "secrets")).Should(BeTrue())
		Expect(kube.Patch(ctx, deployment.empty(), client.RawPatch("application/json-patch+json", []byte(`[
			{"op": "replace", "path": "/spec/replicas", "value": 3},
			{"op": "replace", "path": "/spec/template/spec/containers/0/resources/limits/memory", "value": "8Gi"}]`)))).To(Succeed())

		Expect(start("install").exits(0)).To(ContainSubstring("It has the permissions of cluster-admin"))
		Expect(deployment.value(container + ".image")).To(Equal("registry.example.com/segue:v1"))
		Expect(deployment.value(container + ".resources.limits.memory")).To(Equal("8Gi"))
		Expect(deployment.value("spec.replicas")).To(BeEquivalentTo(3))
		Expect(controllerMay("get", "secrets")()).To(BeTrue())

		deployment.patch("spec: {replicas: 0}")
		start("install --image registry.example.com/segue:v2 --unrestricted=false").exits(0)
		Expect(deployment.value(container + ".image")).To(Equal("registry.example.com/segue:v2"))
		Expect(deployment.value("status.availableReplicas")).To(BeEquivalentTo(2))
		Eventually(controllerMay("get", "secrets")).Should(BeFalse())
	})

	It("says why the Pods do not run", func() {
		deployment.patch("spec: {template: {metadata: {annotations: {sandbox.compositions.google.com/outcome: fail}}}}")
		waiting := start("install")
		waiting.shows("is in CrashLoopBackOff with the image registry.example.com/segue:v2")
		Expect(start("install --timeout 1ms").exits(1)).To(MatchRegexp("the Deployment is not ready: the Pod .* is in CrashLoopBackOff"))
		deployment.patch("spec: {template: {metadata: {annotations: null}}}")
		waiting.exits(0)
	})

	It("leaves alone what Helm, Flux or Argo CD manages", func() {
		for mark, want := range map[string]string{
			"annotations: {meta.helm.sh/release-name: VALUE}":      "the Helm release platform",
			"labels: {kustomize.toolkit.fluxcd.io/name: VALUE}":    "the Flux Kustomization platform",
			"annotations: {argocd.argoproj.io/tracking-id: VALUE}": "Argo CD",
		} {
			deployment.patch("metadata: {" + strings.Replace(mark, "VALUE", "platform", 1) + "}")
			Expect(start("install --image other").exits(1)).To(ContainSubstring(want))
			Expect(start("uninstall").exits(1)).To(ContainSubstring(want))
			deployment.patch("metadata: {" + strings.Replace(mark, "VALUE", "null", 1) + "}")
		}
		Expect(deployment.value(container + ".image")).To(Equal("registry.example.com/segue:v2"))
	})

	It("guards its CRDs and its namespace against kubectl delete, and no others", func() {
		for _, guarded := range []object{namespace, plans, crd("jinja2configurations.composition.google.com")} {
			Eventually(func() error { return kube.Delete(ctx, guarded.empty(), client.DryRunAll) }).Should(MatchError(ContainSubstring("segue uninstall")))
		}
		applyIn("", "{apiVersion: v1, kind: Namespace, metadata: {name: other}}").delete()
		applyIn("", `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: things.example.com}, spec: {
  group: example.com, scope: Cluster, names: {kind: Thing, plural: things},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`).deleteAndWait()
	})

	It("refuses to uninstall while a facade or its Plan exists, and names it", func() {
		start("install --unrestricted").exits(0)
		running := runController()
		applyIn("", installedComposition)
		facade := applyIn("default", installedFacade)
		facade.waitUntilReady()
		Expect(start("uninstall --yes").exits(1)).To(ContainSubstring("these facades need Segue:\n  Note default/first\n"))

		running.stop()
		facade.letGo()
		facade.deleteAndWait(client.PropagationPolicy(metav1.DeletePropagationBackground))
		Expect(start("uninstall --yes").exits(1)).To(ContainSubstring("these Plans may still have children:\n  Plan default/notes-first"))
		Expect(deployment.value("spec.replicas")).To(BeEquivalentTo(2))

		running.start()
		Eventually(object{segueAPI, "Plan", "default", "notes-first"}.get).Should(BeNil())
	})

	It("asks on a terminal, and starts the controller again if a facade has come meanwhile", func() {
		ask := func(answer string, meanwhile func()) *gbytes.Buffer {
			GinkgoHelper()
			command := cliCommand(binary, "uninstall", "--kubeconfig", own.Kubeconfig())
			terminal, err := pty.Start(command)
			Expect(err).NotTo(HaveOccurred())
			DeferCleanup(terminal.Close)
			screen := gbytes.BufferReader(terminal)
			Eventually(screen).Should(gbytes.Say(`(?s)Composition note.*` + regexp.QuoteMeta("[y/N]")))
			meanwhile()
			Expect(terminal.WriteString(answer + "\n")).Error().NotTo(HaveOccurred())
			Expect(command.Wait()).To(MatchError("exit status 1"))
			return screen
		}
		Eventually(ask("n", func() {})).Should(gbytes.Say("nothing is deleted"))

		var late object
		Eventually(ask("y", func() { late = applyIn("default", installedFacade) })).Should(gbytes.Say("Note default/first"))
		Expect(deployment.value("spec.replicas")).To(BeEquivalentTo(2))
		Expect(plans.deleting()).To(BeFalse())
		late.deleteAndWait()
	})

	It("uninstalls with no controller to take the finalizers off, and leaves what is not its own", func() {
		composition := object{segueAPI, "Composition", "", "note"}
		var revisions v1alpha1.CompositionRevisionList
		Expect(kube.List(ctx, &revisions)).To(Succeed())
		Expect(revisions.Items).To(ConsistOf(HaveField("Finalizers", ConsistOf(v1alpha1.Finalizer))))
		composition.patch("metadata: {finalizers: [" + v1alpha1.Finalizer + ", example.com/hold]}")
		namesake := applyIn(v1alpha1.SystemNamespace, configMap("segue-dashboard"))
		authority := applyIn(v1alpha1.SystemNamespace, "{apiVersion: v1, kind: Secret, metadata: {name: segue-webhook, labels: {app.kubernetes.io/name: segue}}}")
		labels := "{app.kubernetes.io/name: segue, app.kubernetes.io/component: shard-a}"
		shard := applyIn(v1alpha1.SystemNamespace, "{apiVersion: apps/v1, kind: Deployment, metadata: {name: segue-shard-a, labels: "+labels+"}, spec: {selector: {matchLabels: "+labels+
			"}, template: {metadata: {labels: "+labels+"}, spec: {containers: [{name: controller, image: older}]}}}}")
		Expect(start("install").exits(0)).To(ContainSubstring("The Deployment segue-shard-a has another image"))
		Expect(start("uninstall --dry-run").exits(0)).To(And(ContainSubstring("Deployment segue-shard-a"), ContainSubstring("Composition note")))
		Expect(deployment.value("spec.replicas")).To(BeEquivalentTo(2))

		By("stopping at another's finalizer, and finishing on the next run")
		Expect(start("uninstall").exits(1)).To(ContainSubstring("pass --yes"))
		interrupted := start("uninstall --yes")
		Eventually(composition.field("metadata.finalizers")).Should(ConsistOf("example.com/hold"))
		interrupted.Interrupt()
		interrupted.exits(130)
		Expect(start("uninstall --yes --timeout 1ms").exits(1)).To(ContainSubstring("Composition note (being deleted; finalizers: example.com/hold)"))
		Expect(start("install").exits(1)).To(ContainSubstring("compositions.composition.google.com is being deleted"))

		By("taking no offence at a CRD that goes just before its objects are listed")
		var listing atomic.Bool
		gone := make(chan struct{})
		list := sync.OnceFunc(func() { close(gone) })
		overtaken := launchCLI(cliCommand(binary, "uninstall", "--dry-run", "--kubeconfig", proxied(own.Kubeconfig(), proxy.Rules{Request: func(r proxy.Request) proxy.Fault {
			if r.Resource == "compositions" {
				listing.Store(true)
				<-gone
			}
			return proxy.Fault{}
		}})))
		DeferCleanup(list)
		Eventually(listing.Load).Should(BeTrue())
		composition.letGo()
		Eventually(crd("compositions.composition.google.com").exists).Should(BeFalse())
		list()
		overtaken.exits(0)
		Expect(start("uninstall --yes").exits(0)).To(ContainSubstring("kubectl delete crd notes.facade.compositions.google.com"))

		for _, manifest := range strings.Split(start("install --dry-run --unrestricted").exits(0), "---\napiVersion")[1:] {
			u := decodeObject("apiVersion" + manifest)
			left := object{u.GetAPIVersion(), u.GetKind(), u.GetNamespace(), u.GetName()}
			Expect(left.exists()).To(Equal(left == namespace), "%v", left)
		}
		Expect(shard.exists()).To(BeFalse())
		Expect(namesake.exists()).To(BeTrue())
		Expect(authority.exists()).To(BeFalse())
		Expect(crd("notes.facade.compositions.google.com").exists()).To(BeTrue())
		Expect(start("uninstall").exits(0)).To(ContainSubstring("Segue is not installed"))
	})

	It("takes the CRDs of KCC Compositions over once that is stopped, and keeps the namespace's profile", func() {
		namespace.patch("metadata: {labels: {pod-security.kubernetes.io/enforce: null}}")
		old := applyIn("", predecessor)
		for _, command := range []string{"install", "uninstall"} {
			Expect(start(command).exits(1)).To(ContainSubstring("scale deployment composition-controller-manager --replicas=0"))
		}
		Expect(plans.exists()).To(BeFalse())

		old.patch("spec: {replicas: 0}")
		Eventually(old.field("status.replicas")).Should(BeNil())
		start("install").exits(0)
		Expect(crd("contexts.composition.google.com").value("spec.versions[0].schema.openAPIV3Schema.properties.spec.properties")).To(HaveKey("values"))
		Expect(object{segueAPI, "Context", "default", "context"}.value("spec.project")).To(Equal("old"))
		Expect(namespace.value("metadata.labels")).NotTo(HaveKey("pod-security.kubernetes.io/enforce"))
	})

	It("recovers from the deletion of its CRDs as the manual says, with the same children", func() {
		start("install --unrestricted").exits(0)
		running := runController()
		composition, facade := applyIn("", installedComposition), applyIn("default", installedFacade)
		facade.waitUntilReady()
		plan, child := object{segueAPI, "Plan", "default", "notes-first"}, object{"v1", "ConfigMap", "default", "note"}
		uid := child.uid()
		running.stop()
		var revisions v1alpha1.CompositionRevisionList
		Expect(kube.List(ctx, &revisions)).To(Succeed())

		object{"admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding", "", "segue-guard"}.deleteAndWait()
		for plural, held := range map[string]object{
			"plans": plan, "compositions": composition, "compositionrevisions": {segueAPI, "CompositionRevision", "", revisions.Items[0].Name},
		} {
			definition := crd(plural + ".composition.google.com")
			Eventually(func() error { return kube.Delete(ctx, definition.empty()) }).Should(Succeed())
			Eventually(held.deleting).Should(BeTrue())
			held.letGo()
			Eventually(definition.get).Should(BeNil())
		}

		start("install").exits(0)
		applyIn("", installedComposition)
		running.start()
		Eventually(plan.ready).Should(beTrue())
		Expect(child.uid()).To(Equal(uid))
		facade.deleteAndWait()
		Expect(child.exists()).To(BeFalse())
	})
})
