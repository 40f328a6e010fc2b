package tests

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// longNamedRoles writes Roles whose names change with the facade's spec.v. A Role's name may
// have any length, so 30 of them fill a Plan as 1,900 names of 245 characters do.
func longNamedRoles(count int) string {
	return fmt.Sprintf(`{%% for i in range(%d) %%}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: "{{ facade.spec.v }}-{{ i }}-{{ 'x' * 22000 }}"}
rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]
{%% endfor %%}`, count)
}

var _ = Describe("The size of a Plan", sandboxOnly, func() {
	var s *scenario
	BeforeEach(func() { s = newScenario() })
	roles := func() []rbacv1.Role {
		var list rbacv1.RoleList
		Expect(kube.List(ctx, &list, client.InNamespace(s.namespace))).To(Succeed())
		return list.Items
	}
	countRoles := func() int { return len(roles()) }

	It("has room for one rename in a stage that waits, and names its limit at the second", func() {
		const count = 25
		waits := annotated(configMap("gate"), "compositions.google.com/ready-if: '{{ facade.spec.open | tojson }}'")
		s.compose(stages(stage("only", waits, longNamedRoles(count))))
		Eventually(s.facade("web", "{v: a, open: false}").ready).Should(say("WaitingForAppliedResources"))
		Eventually(s.facade("web", "{v: b, open: false}").ready).Should(say("WaitingForAppliedResources"))
		Eventually(s.facade("web", "{v: c, open: false}").ready).Should(say("FailedApplyingManifests", "limit of 1.4 MiB"))
		Expect(countRoles()).To(Equal(2 * count))

		By("following the message's advice")
		s.readyFacade("web", "{v: b, open: true}")
		Expect(countRoles()).To(Equal(count))
	})

	It("does not grow with the objects that were never created", func() {
		s.compose(stages(stage("only", configMap("'{{ facade.spec.v }}-made'"), configMap("'{{ facade.spec.v }}-refused'", "not a key: x"))))
		for _, v := range []string{"a", "b", "c"} {
			Eventually(s.facade("web", "v: "+v).ready).Should(say("FailedApplyingManifests"))
		}
		Expect(inventoryMembers(s.plan("web"))).To(ConsistOf(
			HaveSuffix("/a-made"), HaveSuffix("/b-made"), HaveSuffix("/c-made"), HaveSuffix("/c-refused")))
	})

	It("costs no write to a child when it leaves no room for the children's status", func() {
		s.compose(stages(stage("only", longNamedRoles(32))))
		s.readyFacade("web", "v: a")
		Expect(len(s.plan("web").value("status.stages.only.lastApplied").([]any))).To(BeNumerically("<", 32))
		since := markAudit()
		writes := func() int {
			return len(only(s.requests(since)(), func(r request) bool { return r.resource == "roles" && r.writes() }))
		}
		controller.restart()
		s.readyFacade("web", "{v: a, other: true}")
		Expect(writes()).To(BeZero())

		edited := s.child("rbac.authorization.k8s.io/v1", "Role", roles()[31].Name)
		edited.patch("rules: []")
		Eventually(edited.field("rules")).Should(HaveLen(1))
		s.readyFacade("web", "{v: a, other: false}")
		Expect(writes()).To(Equal(1))
	})
})

var _ = Describe("A Plan's tooling", sandboxOnly, func() {
	It("has a name and a version, and an older one is no reason to write the Plan", func() {
		const key = "applyset.kubernetes.io/tooling"
		s := newScenario()
		s.compose(stages(stage("only", configMap("data", "v: v{{ facade.spec.v }}"))))
		s.readyFacade("web", "v: 1")
		tooling := func() string { return s.plan("web").get().GetAnnotations()[key] }
		current := tooling()
		Expect(current).To(MatchRegexp(`^compositions/v\d+\.\d+\.\d+`))

		for i, older := range []string{"compositions/", "compositions/v0.0.1"} {
			controller.stop()
			s.plan("web").patch(fmt.Sprintf("metadata: {annotations: {%s: %s}}", key, older))
			controller.start()
			s.readyFacade("web", fmt.Sprintf("{v: %d, other: true}", i+1))
			Expect(tooling()).To(Equal(older))

			s.readyFacade("web", fmt.Sprint("v: ", i+2))
			Expect(tooling()).To(Equal(current))
		}
	})
})
