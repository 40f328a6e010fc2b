package tests

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/api/v1alpha1"
)

var _ = Describe("segue approve", func() {
	var s *scenario
	var facade object
	approvals := func() []v1alpha1.Approval {
		var list v1alpha1.ApprovalList
		Expect(kube.List(ctx, &list, client.InNamespace(s.namespace))).To(Succeed())
		return list.Items
	}
	BeforeEach(func() {
		s = newScenario()
		s.compose(stages(stage("only", configMap("steady", "v: v{{ facade.spec.v }}"), when("facade.spec.db", configMap("database")))) + "approval: Destructive")
		s.readyFacade("web", "{v: 1, db: true}")
		facade = s.facade("web", "{v: 2, db: false}")
	})

	It("shows the changes, and approves only the digest that it is given", func() {
		Expect(s.cli("approve $KIND/web -n $NS --digest 0123").exits(1)).To(And(
			ContainSubstring("! DELETE  ConfigMap "+s.namespace+"/database"), ContainSubstring("\n-  v: v1\n"), ContainSubstring("\n+  v: v2\n"), ContainSubstring("not 0123")))
		Expect(approvals()).To(BeEmpty())
		Expect(s.cli("status $KIND/web -n $NS").exits(0)).To(And(ContainSubstring("└─ delete ConfigMap database"), ContainSubstring("segue approve")))

		reader := `{apiGroups: [composition.google.com, facade.compositions.google.com], resources: [plans, $PLURAL], verbs: [get, watch]}`
		Expect(s.cli("approve $KIND/web -n $NS --kubeconfig " + s.userWith("reader", reader)).exits(1)).To(ContainSubstring("you may not approve"))
		approver := s.userWith("approver", reader+`, {apiGroups: [composition.google.com], resources: [approvals], verbs: [create, get, watch]}`)
		s.cli(fmt.Sprint("approve $KIND/web -n $NS --kubeconfig ", approver, " --digest ", s.plan("web").value("status.pendingApproval.digest"))).exits(0)
		facade.waitUntilReady()
		Expect(s.configMap("database").exists()).To(BeFalse())
		Expect(approvals()).To(ConsistOf(HaveField("OwnerReferences", ConsistOf(HaveField("UID", s.plan("web").uid())))))
		Expect(s.cli("approve $KIND/web -n $NS").exits(1)).To(ContainSubstring("waits for no approval"))
	})

	It("asks on a terminal, and lets nothing through that came after the question", func() {
		answer := func(word string, meanwhile func()) error {
			screen, keyboard, wait := s.cliOnTerminal("approve $KIND/web -n $NS")
			Eventually(screen).Should(gbytes.Say(`\[y/N\]`))
			meanwhile()
			fmt.Fprintln(keyboard, word)
			return wait()
		}
		Expect(answer("", func() {})).To(MatchError("exit status 1"))
		Expect(approvals()).To(BeEmpty())

		Expect(answer("y", func() {
			Eventually(s.facade("web", "{v: 3, db: false}").ready).Should(say("WaitingForApproval"))
		})).To(MatchError("exit status 1"))
		Expect(s.configMap("database").exists()).To(BeTrue())

		_, _, wait := s.cliOnTerminal("approve $KIND/web -n $NS --yes")
		Expect(wait()).To(Succeed())
		facade.waitUntilReady()
	})
})
