package pipeline

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/diag"
)

// requireApproval sets a policy, and returns the function that approves a digest.
func (f *fixture) requireApproval(policy v1alpha1.ApprovalPolicy) (approve func(digest string)) {
	approved := map[string]types.UID{}
	f.target.Set.Operation.Approval = policy
	f.input.Approval = &ApprovalPolicy{
		Always: policy == v1alpha1.ApprovalAlways, Basis: "revision/1", Previewer: f.target.Set,
		Find: func(digest string) types.UID { return approved[digest] },
	}
	return func(digest string) { approved[digest] = types.UID("approval-" + digest) }
}

func changesOf(result Result) []string {
	if result.Approval == nil {
		return nil
	}
	var changes []string
	for _, change := range result.Approval.Changes {
		changes = append(changes, string(change.Action)+" "+change.Name)
	}
	return changes
}

func TestWhichChangesWaitForApproval(t *testing.T) {
	a, x := configMap("a", "1"), configMap("x", "1")
	for name, test := range map[string]struct {
		policy v1alpha1.ApprovalPolicy
		after  v1alpha1.Stage
		want   []string
	}{
		"Always: none":               {v1alpha1.ApprovalAlways, stage("s", a, x), nil},
		"Always: each kind":          {v1alpha1.ApprovalAlways, stage("s", configMap("a", "2"), configMap("b", "1")), []string{"Update a", "Create b", "Delete x"}},
		"Destructive: an update":     {v1alpha1.ApprovalDestructive, stage("s", configMap("a", "2"), x), nil},
		"Destructive: with a delete": {v1alpha1.ApprovalDestructive, stage("s", configMap("a", "2")), []string{"Delete x"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.ready(stage("s", a, x))
			approve := f.requireApproval(test.policy)
			result := f.run(test.after)
			f.Expect(changesOf(result)).To(Equal(test.want))
			if test.want == nil {
				f.Expect(result.Blocker()).To(Succeed())
				return
			}
			f.Expect(result.Blocker().Code).To(Equal(diag.NeedsApproval))
			f.Expect(f.writes).To(BeEmpty(), "the stage is untouched until it is approved")

			approve(result.Approval.Digest)
			f.Expect(reasonsOf(f.ready(test.after).Events)).To(Equal([]string{"Approved", "Pruned"}))
			f.Expect(f.valueOf("a")).To(Equal("2"))
			f.Expect(f.storedPlan().Approved.Changes).To(BeEmpty(), "an approval is used up")
		})
	}
}

func TestAPruneThatBecomesCertainLaterGetsItsOwnApproval(t *testing.T) {
	f := newFixture(t)
	reader := stage("second", configMap("b", "{{ values.configmap.a.data.value }}"))
	f.ready(stage("first", configMap("a", "1"), configMap("x", "1")), reader)
	f.requireApproval(v1alpha1.ApprovalDestructive)
	result := f.run(stage("first", configMap("a", "2")), reader)
	f.Expect(f.writes).To(Equal([]string{"apply ConfigMap team/a"}))
	f.Expect(changesOf(result)).To(Equal([]string{"Delete x"}))
}

func TestADeletedChildComesBackWithoutApproval(t *testing.T) {
	f := newFixture(t)
	only := stage("s", configMap("a", "1"))
	approve := f.requireApproval(v1alpha1.ApprovalAlways)
	approve(f.run(only).Approval.Digest)
	f.ready(only)
	f.cluster.Remove(configMapRef("a"))
	f.Expect(reasonsOf(f.ready(only).Events)).To(Equal([]string{"Restored"}))
}

func TestARefusalLetsNoChangeThrough(t *testing.T) {
	f := newFixture(t)
	f.ready(stage("s", configMap("x", "1")))
	f.requireApproval(v1alpha1.ApprovalAlways)
	f.input.Approval.Refusal = "the revision is too old"
	result := f.run(stage("s", configMap("a", "1"), configMap("b", "1"), configMap("c", "1")))
	f.Expect(result.Blocker().Message).To(Equal(
		"the revision is too old; it would delete ConfigMap team/x, create ConfigMap team/a, create ConfigMap team/b, and make 1 more changes, which the Plan lists"))
	f.Expect(f.writes).To(BeEmpty())
}
