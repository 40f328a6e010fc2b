package tests

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"

	"github.com/segue-project/segue/api/v1alpha1"
)

// lack matches a condition that names a missing permission and the command.
func lack(reason, permission string) types.GomegaMatcher {
	return say(reason, "the permission to "+permission, "segue rbac -f")
}

// rolesFor returns what segue rbac prints for the scenario's Composition with this spec.
func (s *scenario) rolesFor(spec string) string {
	GinkgoHelper()
	return printedRoles(s.expand("apiVersion: " + segueAPI + "\nkind: Composition\nmetadata: {name: $PLURAL}\nspec:\n" + indent(spec+"\nschema: {kind: $KIND}", 2)))
}

var _ = Describe("Under least privilege", sandboxOnly, Ordered, ContinueOnFailure, func() {
	BeforeAll(useLeastPrivilege)

	samples, _ := filepath.Glob("../samples/*/composition.yaml") // the pattern is valid
	for _, path := range samples {
		dir := filepath.Dir(path)
		It("the sample "+filepath.Base(dir)+" becomes Ready and is deleted, with what segue rbac prints", func() {
			platform, example := bundled(path), readFile(filepath.Join(dir, "facade.yaml"))
			if filepath.Base(dir) == "grpc" {
				platform = servePeers() + "---\n" + platform
			}
			grant(printedRoles(platform + "---\n" + example))
			since := markAudit()
			applyIn("default", platform).waitUntilReady()
			facade := applyIn("default", example)
			facade.waitUntilReady()
			facade.deleteAndWait()
			Expect(object{"v1", "Namespace", "", "team-payments"}.exists()).To(BeFalse())

			var compositions v1alpha1.CompositionList
			Expect(kube.List(ctx, &compositions)).To(Succeed())
			for _, composition := range compositions.Items {
				object{segueAPI, "Composition", "", composition.Name}.deleteAndWait()
			}
			// Before a Namespace is deleted, every kind is tried for what must stay.
			for _, denied := range since.denials() {
				Expect(denied).To(MatchRegexp(`^list \S+/namespaces/team-payments/`))
			}
		})
	}

	It("a kind gets a second version, and its facades are stored in that", func() {
		text := strings.NewReplacer("kind: Blog", "kind: Journal", "name: blog", "name: journal").Replace
		before, after := text(readFile("../samples/versions/v1/composition.yaml")), text(readFile("../samples/versions/composition.yaml"))
		grant(printedRoles(after))
		applyIn("default", before).waitUntilReady()
		facade := applyIn("default", text(readFile("../samples/versions/facade.yaml")))
		facade.waitUntilReady()
		composition := applyIn("default", after)
		crd := object{"apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "journals.facade.compositions.google.com"}
		Eventually(crd.field("status.storedVersions")).Should(ConsistOf("v2"))
		Expect(object{"apps/v1", "Deployment", "default", "news"}.value("metadata.generation")).To(BeEquivalentTo(1))
		facade.deleteAndWait()
		composition.deleteAndWait()
	})

	It("Segue deletes no CRD and reads no Secret, and app teams write no Plan, Approval or Context", func() {
		Expect(may(installedUser, "", "delete", "customresourcedefinitions.apiextensions.k8s.io", "")).To(BeFalse())
		Expect(may(installedUser, v1alpha1.SystemNamespace, "get", "secrets", "")).To(BeFalse())

		s := newScenario()
		for _, role := range []string{"view", "edit", "admin", "segue-approver"} {
			s.apply(strings.ReplaceAll(`{apiVersion: `+rbacAPI+`, kind: RoleBinding, metadata: {name: ROLE},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ROLE}, subjects: [{kind: User, name: ROLE}]}`, "ROLE", role))
			Eventually(may).WithArguments(role, s.namespace, "list", "plans.composition.google.com", "").Should(BeTrue())
			for _, resource := range []string{"plans", "plans/status", "approvals", "approvals/status", "contexts"} {
				for _, verb := range []string{"create", "update", "patch", "delete", "deletecollection"} {
					approves := role == "segue-approver" && resource == "approvals" && (verb == "create" || verb == "delete")
					Expect(may(role, s.namespace, verb, resource+".composition.google.com", "")).To(Equal(approves), "%s: %s %s", role, verb, resource)
				}
			}
		}
	})

	Describe("a missing permission is named, and the condition clears once it is granted:", func() {
		var s *scenario
		// begin applies a Composition and its roles, without some permissions.
		begin := func(spec string, less ...string) (composition object, roles string) {
			GinkgoHelper()
			roles = s.rolesFor(spec)
			grant(roles, strings.Split(s.expand(strings.Join(less, ",")), ",")...)
			return s.submit(spec), roles
		}
		BeforeEach(func() { s = newScenario() })
		oneMap := stages(stage("only", configMap("data")))
		access := stages(stage("role", `{apiVersion: `+rbacAPI+`, kind: Role, metadata: {name: "{{ facade.metadata.name }}"}, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}`),
			stage("binding", `{apiVersion: `+rbacAPI+`, kind: RoleBinding, metadata: {name: readers},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "{{ facade.metadata.name }}"}, subjects: [{kind: User, name: reader}]}`))

		DescribeTable("on the facade,", func(spec, named string, less ...string) {
			s.apply("{apiVersion: v1, kind: Secret, metadata: {name: given}, stringData: {k: v}}")
			composition, roles := begin(spec, less...)
			composition.waitUntilReady()
			facade := s.facade("web", "{}")
			Eventually(facade.ready).Should(lack("Forbidden", named))
			grant(roles)
			facade.waitUntilReady()
			facade.deleteAndWait()
		},
			// A watch that is open outlasts its permission, so no other spec may have this kind.
			Entry("to list and watch a child", stages(stage("only", "{apiVersion: v1, kind: LimitRange, metadata: {name: limits}, spec: {limits: []}}")),
				"list limitranges", "list limitranges", "watch limitranges"),
			Entry("to create one", oneMap, "create configmaps", "create configmaps"),
			Entry("to patch one", oneMap, "patch configmaps", "patch configmaps"),
			Entry("to get what a getter reads", stages(getter("read", "Secret", "given", ".data.k")), "get secrets", "get secrets"),
			Entry("to escalate", access, "escalate roles", "escalate roles"),
			Entry("to bind", access, "bind roles", "bind roles"),
			Entry("to add its finalizer", oneMap, "patch case", "patch $PLURAL"),
		)

		It("on the facade, to impersonate", func() {
			composition, roles := begin(oneMap+"serviceAccount: {name: deployer}", "impersonate serviceaccounts")
			s.apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: deployer}}
---
{apiVersion: ` + rbacAPI + `, kind: RoleBinding, metadata: {name: deployer},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "segue:account:$PLURAL"}, subjects: [{kind: ServiceAccount, name: deployer}]}`)
			composition.waitUntilReady()
			facade := s.facade("web", "{}")
			Eventually(facade.ready).Should(lack("Forbidden", "impersonate serviceaccounts"))
			grant(roles)
			facade.waitUntilReady()
			Expect(may(installedUser, s.namespace, "create", "configmaps", "")).To(BeFalse())
			facade.deleteAndWait()
			Expect(s.configMap("data").exists()).To(BeFalse())
		})

		It("on a deleted facade, to delete a child", func() {
			composition, roles := begin(oneMap, "delete configmaps")
			composition.waitUntilReady()
			facade := s.readyFacade("web", "{}")
			facade.delete()
			Eventually(facade.ready).Should(lack("DeletionBlocked", "delete configmaps"))
			grant(roles)
			Eventually(facade.get).Should(BeNil())
			Expect(s.configMap("data").exists()).To(BeFalse())
		})

		It("on the Composition, to watch facades that have Plans already", func() {
			composition, roles := begin(oneMap)
			composition.waitUntilReady()
			facade := s.readyFacade("web", "{}")
			grant(roles, "list "+s.plural, "watch "+s.plural)
			controller.restart()
			Eventually(composition.ready).Should(lack("Forbidden", "list "+s.plural+".facade.compositions.google.com"))
			grant(roles)
			composition.waitUntilReady()
			s.readyFacade("web", "edited: true")
			facade.deleteAndWait()
		})

		It("on the Composition, to write a facade's status and to let it go", func() {
			composition, roles := begin(oneMap, "patch $PLURAL/status")
			composition.waitUntilReady()
			facade := s.facade("web", "{}")
			Eventually(composition.ready).Should(lack("Forbidden", "patch "+s.plural+".facade.compositions.google.com/status"))
			grant(roles)
			facade.waitUntilReady()
			composition.waitUntilReady()

			grant(roles, "patch "+s.plural)
			facade.delete()
			Eventually(composition.ready).Should(lack("Forbidden", "patch "+s.plural+".facade.compositions.google.com is"))
			grant(roles)
			Eventually(facade.get).Should(BeNil())
			composition.waitUntilReady()
		})

		It("on the Composition, to read a chart's Secret", func() {
			spec := "\nexpanders:\n- {name: chart, type: helm, template: 'source: {url: \"https://" + freeAddress() + "/site.tgz\", secretRef: {name: absent}}'}"
			roles := s.rolesFor(spec)
			clusterRole, _, _ := strings.Cut(roles, "---\n# What it needs only in this namespace")
			grant(clusterRole)
			composition := s.submit(spec)
			Eventually(composition.ready).Should(lack("ValidationFailed", "list secrets"))
			grant(roles)
			Eventually(composition.ready).Should(say("ValidationFailed", "it does not exist"))
			Expect(may(installedUser, s.namespace, "get", "secrets", "")).To(BeFalse())
			composition.deleteAndWait()
			object{rbacAPI, "RoleBinding", v1alpha1.SystemNamespace, "segue:composition:" + s.plural}.delete()
		})
	})

	It("segue rbac prints the same for a Composition as the cluster has it", func() {
		s, spec := newScenario(), stages(stage("only", configMap("data")))
		roles := s.rolesFor(spec)
		grant(roles)
		Expect(printedRoles(s.compose(spec).yaml())).To(Equal(roles))
	})

	It("a kind that was refused gets one watch for the whole cluster once it is granted", func() {
		s, spec := newScenario(), stages(stage("only", `{apiVersion: v1, kind: LimitRange, metadata: {name: "{{ facade.metadata.name }}"}}`))
		roles := s.rolesFor(spec)
		grant(roles, "list limitranges", "watch limitranges")
		s.compose(spec)
		facade := s.facade("web", "{}")
		Eventually(facade.ready).Should(lack("Forbidden", "list limitranges"))
		grant(roles)
		facade.waitUntilReady()

		// Only a reconcile asks again.
		edits := 0
		watched := regexp.MustCompile(`"/api/v1/limitranges\?[^"]*labelSelector=applyset.*"code":200`)
		Eventually(func() bool {
			edits++
			s.readyFacade("web", fmt.Sprint("edit: ", edits))
			return watched.MatchString(readFile(cluster.AuditLog()))
		}).WithPolling(2 * time.Second).Should(BeTrue())
		facade.deleteAndWait()
	})

	It("a lost Plan is rebuilt from the kinds that Segue may list", func() {
		s, spec := newScenario(), stages(stage("only", configMap("data")))
		grant(s.rolesFor(spec))
		s.compose(spec)
		facade := s.readyFacade("web", "{}")
		controller.stop()
		s.plan("web").letGo()
		s.plan("web").deleteAndWait()
		facade.delete()
		controller.start()
		Eventually(facade.get).Should(BeNil())
		Expect(s.configMap("data").exists()).To(BeFalse())
	})

	It("a Namespace stays if it holds another facade's child that Segue may no longer list", func() {
		landlord, lodger := newScenario(), newScenario()
		space := object{"v1", "Namespace", "", landlord.namespace + "-space"}
		owns := stages(stage("only", "{apiVersion: v1, kind: Namespace, metadata: {name: "+space.name+"}}")) + "namespaceMode: explicit"
		uses := stages(stage("only", "{apiVersion: v1, kind: ConfigMap, metadata: {name: data, namespace: "+space.name+"}}")) + "namespaceMode: explicit"
		roles := lodger.rolesFor(uses)
		grant(landlord.rolesFor(owns) + roles)
		landlord.compose(owns)
		lodger.compose(uses)
		owner, user := landlord.readyFacade("web", "{}"), lodger.readyFacade("web", "{}")

		grant(roles, "list configmaps")
		owner.deleteAndWait()
		Expect(space.exists()).To(BeTrue())
		Expect(space.deleting()).To(BeFalse())
		grant(roles)
		user.deleteAndWait()
	})

	It("a Namespace is deleted only once Segue may look for kept volume claims in it", func() {
		s := newScenario()
		space := object{"v1", "Namespace", "", s.namespace + "-space"}
		spec := stages(stage("only", "{apiVersion: v1, kind: Namespace, metadata: {name: "+space.name+"}}")) + "namespaceMode: explicit"
		roles := s.rolesFor(spec)
		grant(roles, "list persistentvolumeclaims")
		s.compose(spec)
		facade := s.readyFacade("web", "{}")
		facade.delete()
		Eventually(facade.ready).Should(lack("DeletionBlocked", "list persistentvolumeclaims"))
		Expect(space.exists() && !space.deleting()).To(BeTrue())
		grant(roles)
		Eventually(facade.get).Should(BeNil())
		Expect(space.exists()).To(BeFalse())
	})

	It("a CRD is deleted only once Segue may look into it", func() {
		s := newScenario()
		spec := stages(stage("only", widgetCRD)) + "namespaceMode: explicit"
		roles := s.rolesFor(spec)
		crd := object{"apiextensions.k8s.io/v1", "CustomResourceDefinition", "", s.expand("widgets.$NS.example.com")}
		grant(roles, "list widgets")
		s.compose(spec)
		facade := s.readyFacade("web", "{}")
		facade.delete()
		Eventually(facade.ready).Should(lack("DeletionBlocked", "list widgets"))
		Expect(crd.exists() && !crd.deleting()).To(BeTrue())
		grant(roles)
		Eventually(facade.get).Should(BeNil())
		Expect(crd.exists()).To(BeFalse())
	})
})
