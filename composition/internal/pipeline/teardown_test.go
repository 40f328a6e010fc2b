package pipeline

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/requeue"
	"github.com/segue-project/segue/composition/internal/target/memory"
)

func threeStages(t *testing.T) *fixture {
	f := newFixture(t)
	f.ready(stage("first", configMap("a", "1"), configMap("kept", "1", "on-delete", "keep")), stage("second", configMap("b", "1")), stage("third", configMap("c", "1")))
	f.restart()
	return f
}

func TestTeardownDeletesInReverseAndWaitsForEachStage(t *testing.T) {
	f := threeStages(t)
	f.setFinalizers(configMapRef("b"), "example.com/hold")

	result := f.teardown(TeardownInput{})
	f.Expect(f.deletes()).To(Equal([]string{"c", "b"}))
	f.Expect(states(result.Result)).To(Equal([]string{"third Deleted", "second Progressing", "first Blocked second"}))
	f.Expect(result.Blocker().Error()).To(Equal(`stage "second": deleting ConfigMap team/b: waiting for its finalizers: example.com/hold`))
	f.Expect(reasonsOf(result.Events)).To(Equal([]string{"Delete", "Delete"}))
	f.Expect(result.AwaitingPods).To(BeEmpty())
	f.Expect(result.Requeue()).To(BeZero())

	f.setFinalizers(configMapRef("b"))
	result = f.teardown(TeardownInput{Begun: []string{"second"}})
	f.Expect(result.Blocker()).To(Succeed())
	f.Expect(f.deletes()).To(Equal([]string{"a"}))
	f.Expect(result.Events).To(HaveExactElements(HaveField("Message", "Deleting objects for stage first"), HaveField("Reason", "Released")))
	f.Expect(f.input.Inventory.Stages()).To(BeEmpty())
	f.Expect(f.cluster.Object(configMapRef("kept")).Label(plan.MemberLabel)).To(BeEmpty())
}

func TestTeardownThatOrphansDeletesNothing(t *testing.T) {
	f := threeStages(t)
	result := f.teardown(TeardownInput{Orphan: true})
	f.Expect(result.Blocker()).To(Succeed())
	f.Expect(result.Events).To(BeEmpty())
	f.Expect(f.writes).To(And(HaveLen(4), HaveEach(HavePrefix("patch "))))
}

func TestTeardownRetriesADeleteThatIsRefused(t *testing.T) {
	f := threeStages(t)
	f.cluster.Before = func(request memory.Request) error {
		if request.Verb == memory.Delete {
			return request.Forbidden()
		}
		return nil
	}
	f.create("{apiVersion: v1, kind: Namespace, metadata: {name: team}}")
	result := f.teardown(TeardownInput{})
	f.Expect(states(result.Result)).To(Equal([]string{"third Failed", "second Blocked third", "first Blocked third"}))
	f.Expect(result.Blocker().Reason).To(Equal(v1alpha1.ReasonDeletionBlocked))
	f.Expect(result.Requeue()).To(Equal(requeue.WithBackoff(requeue.RequestFailed)))
	f.Expect(namesOf(result.PendingPrune)).To(Equal([]string{"c"}))
}

func TestTeardownTellsAWaitForPodsFromOthers(t *testing.T) {
	f := threeStages(t)
	f.setFinalizers(configMapRef("c"), metav1.FinalizerDeleteDependents)
	f.Expect(f.teardown(TeardownInput{}).AwaitingPods).To(ConsistOf(HaveField("Ref", configMapRef("c"))))
}
