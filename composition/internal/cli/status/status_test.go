package status

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/cluster"
	"github.com/segue-project/segue/composition/internal/cli/terminal"
	"github.com/segue-project/segue/composition/internal/kube"
)

const planOfStages = `
metadata: {name: apps-web, annotations: {compositions.google.com/expander-stages: "one,new,two"}}
inventory:
  facade: {kind: App, name: web, uid: u}
  stages:
  - {name: one, objects: [{kind: Job, namespace: ns, name: a}, {kind: Job, namespace: ns, name: ab}]}
  - {name: two}
  - {name: old, objects: [{kind: Role, namespace: other, name: r}]}
status:
  inputGeneration: 2
  pendingPrune: [{kind: Role, namespace: other, name: r, status: not yet}]
`

func described(t *testing.T, generated bool, facadeStatus, planStatus string) *Facade {
	t.Helper()
	var facade map[string]any
	var stored v1alpha1.Plan
	NewWithT(t).Expect(yaml.Unmarshal([]byte("{apiVersion: example.com/v1, kind: App, metadata: {namespace: ns, name: web, uid: u, generation: 2}, status: {"+facadeStatus+"}}"), &facade)).To(Succeed())
	NewWithT(t).Expect(yaml.Unmarshal([]byte(planOfStages+planStatus), &stored)).To(Succeed())
	return describe(cluster.Kind{Generated: generated}, kube.NewObject(facade), &stored)
}

func TestReadyWaitsForTheFacadesOwnStatusIfItKeepsOne(t *testing.T) {
	for name, tc := range map[string]struct {
		generated bool
		status    string
		want      State
	}{
		"written":           {true, `conditions: [{type: Ready, status: "True", observedGeneration: 2}]`, Ready},
		"not yet written":   {true, "", Waiting},
		"of an older spec":  {false, `conditions: [{type: Ready, status: "True", observedGeneration: 1}]`, Waiting},
		"a CRD without one": {false, "", Ready},
		"of another shape":  {false, "conditions: [healthy]", Ready},
	} {
		NewWithT(t).Expect(described(t, tc.generated, tc.status, `  conditions: [{type: Ready, status: "True"}]`).State).To(Equal(tc.want), name)
	}
}

func TestAStageThatHasNeverRenderedShowsInItsPlace(t *testing.T) {
	f := described(t, true, "", `
  stage: new
  conditions: [{type: Ready, status: "False"}, {type: Error, status: "True"}]
  stages: {one: {}, two: {}}`)
	var states []string
	for _, stage := range f.Stages {
		states = append(states, stage.Name+" "+string(stage.State))
	}
	NewWithT(t).Expect(states).To(Equal([]string{"one Healthy", "new Failed", "two NotReached", "old Pruning"}))
}

func TestAFailedStage(t *testing.T) {
	g := NewWithT(t)
	f := described(t, true, "", `
  stage: one
  installedRevision: r1
  desiredRevision: r2
  conditions:
  - {type: Ready, status: "False", reason: ResourceFailed, message: 'stage "one": Job ns/ab: <failed>'}
  - {type: Error, status: "True"}
  stages:
    one:
      lastApplied:
      - {kind: Job, namespace: ns, name: a, health: Unhealthy, status: running}
      - {kind: Job, namespace: ns, name: ab, health: Unhealthy, status: "<failed>\n\"here\""}
    two: {}`)
	g.Expect(f.Blocker.Object.Name).To(Equal("ab"))
	g.Expect(f.Text(terminal.Style{})).To(Equal(strings.TrimPrefix(`
App ns/web  Failed  revision r1 -> r2
├─ stage one  Failed
│  ├─ Job a  Unhealthy  running
│  └─ Job ab  Unhealthy  <failed> "here"
├─ stage new  NotReached  held back by one
├─ stage two  NotReached  held back by one
└─ stage old  Pruning
   └─ Role other/r  Pruning  not yet
Blocked (ResourceFailed): stage "one": Job ns/ab: <failed>
`, "\n")))
	g.Expect(f.Mermaid()).To(ContainSubstring(`  n1 --> n3["Job ab<br>Unhealthy<br>#60;failed#62; #34;here#34;"]:::busy`))
}
