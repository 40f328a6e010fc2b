package status

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/cluster"
	"github.com/segue-project/segue/composition/internal/cli/status/pods"
	"github.com/segue-project/segue/composition/internal/cli/terminal"
	"github.com/segue-project/segue/composition/internal/kube"
)

const planOfGraph = `
metadata: {annotations: {compositions.google.com/expander-stages: "db,cache,migrate,serve"}}
inventory:
  facade: {kind: App, name: web, uid: u}
  stages: [{name: db}, {name: cache}, {name: serve}]
status:
  inputGeneration: 2
  desiredRevision: app-0123456789
  stages:
    db: {dependsOn: [], lastApplied: [{kind: Database, namespace: ns, name: db, health: Unhealthy, status: creating}]}
    cache: {dependsOn: [], lastApplied: [{kind: Deployment, namespace: ns, name: cache, health: Unhealthy, status: failed}]}
    migrate: {dependsOn: [db]}
    serve:
      lastApplied:
      - {kind: Secret, namespace: ns, name: key, health: Unhealthy, drift: Missing, status: is missing}
      - {kind: Service, namespace: ns, name: web, health: Healthy, drift: Edited}
`

const twoBlockers = `
  stage: db
  conditions: [{type: Ready, status: "False", reason: ResourceFailed, message: both}, {type: Error, status: "True"}]
  blockers:
  - {stage: db, reason: WaitingForAppliedResources, message: "Database ns/db: creating", holdsBack: [migrate, serve], since: "2030-01-01T00:00:00.000000Z"}
  - {stage: cache, reason: ResourceFailed, message: "Deployment ns/cache: failed", failed: true, holdsBack: [serve]}`

func describedGraph(t *testing.T, metadata, planStatus string) *Facade {
	t.Helper()
	var facade map[string]any
	var stored v1alpha1.Plan
	NewWithT(t).Expect(yaml.Unmarshal([]byte("{apiVersion: example.com/v1, kind: App, metadata: {namespace: ns, name: web, uid: u, generation: 2, "+metadata+"}}"), &facade)).To(Succeed())
	NewWithT(t).Expect(yaml.Unmarshal([]byte(planOfGraph+planStatus), &stored)).To(Succeed())
	return describe(cluster.Kind{}, kube.NewObject(facade), &stored)
}

func TestAGraphWithTwoBlockers(t *testing.T) {
	g := NewWithT(t)
	f := describedGraph(t, "", twoBlockers)
	f.Stages[1].Objects[0].Causes = []pods.Cause{{Reason: "Crash\x1b", Message: "container c", Restarts: 4, Pods: []string{"a", "b", "c"}}}
	g.Expect(f.Text(terminal.Style{})).To(Equal(strings.TrimPrefix(`
App ns/web  Failed  revision app-0123456789
├─ stage db (no dependencies)  Waiting  waiting since 2030-01-01T00:00:00Z
│  └─ Database db  Unhealthy  creating
├─ stage cache (no dependencies)  Failed
│  └─ Deployment cache  Unhealthy  failed
│     └─ Pod a and 2 more  Crash�  container c, 4 restarts
├─ stage migrate (after db)  NotReached  held back by db
└─ stage serve (after cache, migrate)  NotReached  held back by db, cache
   ├─ Secret key  Missing  is missing
   └─ Service web  Drifted
Blocked (WaitingForAppliedResources): stage "db": Database ns/db: creating
Blocked (ResourceFailed): stage "cache": Deployment ns/cache: failed
`, "\n")))
	g.Expect(f.Blocker.Object.Name).To(Equal("cache"), "the blocker that gives the facade its reason")
	g.Expect(f.Mermaid()).To(And(
		ContainSubstring(`n0 --> n1["stage db<br>`), ContainSubstring(`n0 --> n3["stage cache<br>`),
		ContainSubstring(`n1 ==> n6["stage migrate<br>`), ContainSubstring(`n3 & n6 ==> n7["stage serve<br>`),
		ContainSubstring(`n0 -.- n10["Blocked`), ContainSubstring(`n0 -.- n11["Blocked`)))
}

func TestTheStagesOfAGraph(t *testing.T) {
	const waiting = "\n  stage: db\n  conditions: [{type: Ready, status: 'False', reason: WaitingForAppliedResources}]\n"
	for name, tc := range map[string]struct {
		metadata, status string
		want             []string
	}{
		"a dip": {"", waiting + "  blockers: [{stage: db, reason: WaitingForAppliedResources, message: m}]",
			[]string{"db (no dependencies)  Waiting  holds nothing back: its gate is OnChange"}},
		"a Plan that is short of room": {"", waiting + "  blockers: [{stage: db, reason: WaitingForAppliedResources}]",
			[]string{"db (no dependencies)  Waiting\n", "(after db)  NotReached  held back by db", "no room for the message"}},
		"paused, with a stage that has never run": {"", "  conditions: [{type: Ready, status: 'False', reason: Paused, message: paused}]",
			[]string{"(after db)  NotReached\n", "Blocked (Paused): paused"}},
		"a cause outside the stages": {"", `
  conditions: [{type: Ready, status: 'False', reason: Forbidden, message: the Plan}]
  blockers: [{stage: cache, reason: ResourceFailed, message: m, holdsBack: [serve]}]`,
			[]string{"Blocked (Forbidden): the Plan\nBlocked (ResourceFailed): stage \"cache\": m\n"}},
		"a deletion": {"deletionTimestamp: '2030-01-01T00:00:00Z'", `
  stage: serve
  conditions: [{type: Ready, status: 'False', reason: DeletionBlocked}]
  blockers: [{stage: serve, reason: DeletionBlocked, message: m, holdsBack: [cache]}, {stage: db, reason: DeletionBlocked, message: m}]`,
			[]string{"db (no dependencies)  Deleting\n", "cache (no dependencies)  Waiting  not deleted yet; held back by serve", "serve (after db, cache)  Deleting\n"}},
		"a deletion that has moved to a later revision": {"deletionTimestamp: '2030-01-01T00:00:00Z'", "\nrevision: {desired: app-9876543210}",
			[]string{"Deleting  revision app-9876543210\n"}},
	} {
		text := describedGraph(t, tc.metadata, tc.status).Text(terminal.Style{})
		for _, want := range tc.want {
			NewWithT(t).Expect(text).To(ContainSubstring(want), name)
		}
	}
}

func TestANestedFacadesBlockersReplaceTheWaitForIt(t *testing.T) {
	g := NewWithT(t)
	f, nested := describedGraph(t, "", twoBlockers), describedGraph(t, "", twoBlockers)
	for i := range nested.Blockers {
		nested.Blockers[i].Facade.Name = "db"
	}
	f.Stages[0].Objects[0].Facade = nested
	f.collectBlockers()
	g.Expect(f.Blockers).To(HaveLen(4))
	g.Expect(f.Text(terminal.Style{})).To(HaveSuffix(`Drifted
Blocked (ResourceFailed): stage "cache": Deployment ns/cache: failed
Blocked in App ns/db (WaitingForAppliedResources): stage "db": Database ns/db: creating
Blocked in App ns/db (ResourceFailed): stage "cache": Deployment ns/cache: failed
`))
}

func TestTheTableFitsAWidth(t *testing.T) {
	f := describedGraph(t, "creationTimestamp: '2030-01-01T00:00:00Z'", twoBlockers)
	for width, want := range map[int]string{
		0:  `app/web  Failed  db,cache  app-0123456789  60m  stage "cache": Deployment ns/cache: failed`,
		80: `app/web  Failed  db,cache  app-0123456789  60m  stage "cache": Deployment ns/ca…`,
		60: `app/web  Failed  db,cache  60m  stage "cache": Deployment n…`,
	} {
		NewWithT(t).Expect(Table([]*Facade{f}, false, f.Created.Add(time.Hour), terminal.Style{}, width)).To(HaveSuffix("\n" + want + "\n"))
	}
}
