package tests

import (
	"encoding/base64"
	"encoding/json"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

const cacheDeployment = `apiVersion: apps/v1
kind: Deployment
metadata: {name: cache}
spec:
  replicas: 2
  selector: {matchLabels: {app: cache}}
  template:
    metadata: {labels: {app: cache}}
    spec: {containers: [{name: c, image: cache}]}`

var _ = Describe("segue status", func() {
	var s *scenario
	BeforeEach(func() { s = newScenario() })

	It("finds what blocks inside a nested facade, and watches until all is Ready", func() {
		inner := newScenario()
		inner.compose(stages(stage("migrate", job("migration", "pending"))))
		s.compose("\nschema: {kind: $KIND, shortNames: [" + s.plural + "x]}" + stages(
			stage("first", configMap("settings")),
			stage("database", "{apiVersion: "+facadeAPI+", kind: "+inner.kind+", metadata: {name: db}, spec: {}}"),
			stage("last", configMap("address"))) + "outputs: {greeting: hello}")
		s.facade("web", "{}")

		watch := s.cli("status $KIND/web -n $NS --watch")
		watch.shows("Job migration  Unhealthy")
		watch.shows(s.expand("Blocked in " + inner.kind + ` $NS/db (WaitingForAppliedResources): stage "migrate": Job $NS/migration`))

		var report struct {
			State   string
			Blocker struct{ Facade, Object struct{ Name string } }
		}
		Expect(json.Unmarshal([]byte(s.cli("status $PLURALx web -n $NS -o json").exits(0)), &report)).To(Succeed())
		Expect([]string{report.State, report.Blocker.Facade.Name, report.Blocker.Object.Name}).To(Equal([]string{"Waiting", "db", "migration"}))
		Expect(s.cli("status $PLURAL.facade.compositions.google.com/web -n $NS -o mermaid").exits(0)).To(And(HavePrefix("flowchart LR"), ContainSubstring("Job migration<br>Unhealthy")))
		Expect(s.cli("status -n $NS").exits(0)).To(And(MatchRegexp(`/web +Waiting +database `), MatchRegexp(`/db +Waiting +migrate .* Job `)))
		Expect(s.cli("status $PLURAL -A").exits(0)).To(And(MatchRegexp(s.namespace+` +\w+/web`), Not(ContainSubstring("app/db "))))
		Expect(s.cli("status $KIND/web -n $NS -w --timeout 1s").exits(1)).To(ContainSubstring("still waiting after --timeout 1s"))

		interrupted := s.cli("status $KIND/web -n $NS -w")
		interrupted.shows("Blocked")
		interrupted.Interrupt()
		interrupted.exits(130)

		s.finishPods()
		Expect(watch.exits(0)).To(HaveSuffix("└─ stage last  Healthy\n   └─ ConfigMap address  Healthy\nOutputs:\n  greeting: \"hello\"\n"))
	})

	It("shows a pending prune, and follows a deletion to its end", func() {
		s.compose(stages(stage("only", configMap("steady"), when("facade.spec.extra", configMap("extra")))))
		s.readyFacade("web", "extra: true")
		s.configMap("extra").hold()
		facade := s.readyFacade("web", "extra: false")
		Expect(s.cli("status $KIND/web -n $NS").exits(0)).To(ContainSubstring("ConfigMap extra  Pruning  waiting for its finalizers: example.com/hold"))

		facade.delete()
		watch := s.cli("status $KIND/web -n $NS --watch")
		watch.shows("Blocked (DeletionBlocked)")
		s.configMap("extra").letGo()
		Expect(watch.exits(0)).To(HaveSuffix("/web  Gone\n"))
	})

	It("does not take an earlier spec's Ready for the present one's", sandboxOnly, func() {
		s.publish("1.0.0", "")
		s.readyFacade("web", "v: 1")
		controller.stop()
		s.facade("web", "v: 2")
		watch := s.cli("status $KIND/web -n $NS --watch")
		watch.shows("waiting for the controller")
		controller.start()
		watch.exits(0)
	})

	It("shows no Secret value, nor does approve", func() {
		const value = "correct-horse-battery"
		s.compose(stages(
			stage("first", "{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {key: {{ facade.spec.key }} } }"),
			stage("second", configMap("copy", "key: {{ facade.spec.key }}"), when("facade.spec.extra", configMap("extra")))) +
			"approval: Destructive\noutputs: {key: '${values.secret.key.data.key}'}")
		s.readyFacade("web", "{key: "+value+", extra: true}")
		Eventually(s.facade("web", "{key: "+value+"-2, extra: false}").ready).Should(say("WaitingForApproval"))
		for _, line := range []string{"status $KIND/web", "status $KIND/web -o json", "status $KIND/web -o mermaid", "status -o json", "approve $KIND/web"} {
			Expect(s.cli(line + " -n $NS").exits(0)).To(And(
				ContainSubstring("extra"), Not(ContainSubstring(value)), Not(ContainSubstring(strings.TrimRight(base64.StdEncoding.EncodeToString([]byte(value)), "=")))))
		}
	})

	It("names a Pod's crash loop and the stage that is held back, to those who may list Pods", sandboxOnly, func() {
		s.compose(stages(stage("cache", cacheDeployment), stage("front", configMap("front"))))
		facade := s.readyFacade("web", "{}")
		// This user would be told of any attempt to list Pods, so there is none while all is healthy.
		reader := s.userWith("reader", `{apiGroups: [facade.compositions.google.com, composition.google.com, apps], resources: ["*"], verbs: [get, list]}`)
		Expect(s.cli("status $KIND/web -n $NS --kubeconfig " + reader).exits(0)).To(HaveSuffix("└─ stage front  Healthy\n   └─ ConfigMap front  Healthy\n"))

		for _, pod := range s.pods() {
			s.child("v1", "Pod", pod.Name).patch("metadata: {annotations: {" + outcomeAnnotation + ": fail}}")
		}
		Eventually(facade.ready).Should(say("WaitingForAppliedResources"))
		watch := s.cli("status $KIND/web -n $NS --watch")
		watch.shows("and 1 more  CrashLoopBackOff  container c")
		watch.shows("stage front  NotReached  held back by cache")
		Expect(s.cli("status $KIND/web -n $NS --kubeconfig " + reader).exits(0)).To(And(
			ContainSubstring("Deployment cache  Unhealthy"), ContainSubstring("you may not list Pods"), Not(ContainSubstring("CrashLoopBackOff"))))

		// This changes the cause, but neither the Deployment nor the Plan.
		s.child("v1", "Pod", s.pods()[0].Name).patch("metadata: {annotations: {" + outcomeAnnotation + ": pending}}")
		watch.shows("ContainerCreating")
	})

	It("draws a graph with every blocker", func() {
		after := func(stages, stage string) string { return stage + "  dependsOn: [" + stages + "]\n" }
		s.compose(stages(
			after("", stage("slow", job("slow", "pending"))), after("", stage("broken", job("broken", "fail"))),
			after("slow", stage("migrate", configMap("migrate"))), stage("serve", configMap("serve"))))
		Eventually(s.facade("web", "{}").ready).Should(say("ResourceFailed"))
		Expect(s.cli("status $KIND/web -n $NS").exits(0)).To(And(
			ContainSubstring("stage slow (no dependencies)  Waiting"), ContainSubstring("SchedulingGated"),
			ContainSubstring("stage broken (no dependencies)  Failed"), ContainSubstring("Error  container main: exited with code 1\n"),
			ContainSubstring("stage migrate (after slow)  NotReached  held back by slow\n"),
			ContainSubstring("stage serve (after broken, migrate)  NotReached  held back by slow, broken\n"),
			ContainSubstring(`Blocked (WaitingForAppliedResources): stage "slow": Job`), ContainSubstring(`Blocked (ResourceFailed): stage "broken": Job`)))
		Expect(s.cli("status $KIND/web -n $NS -o mermaid").exits(0)).To(MatchRegexp(`n\d+ & n\d+ ==> n\d+\["stage serve`))
		Expect(s.cli("status -n $NS").exits(0)).To(MatchRegexp(`/web +Failed +slow,broken `))
	})

	It("names the quota that refuses a workload's Pods", sandboxOnly, func() {
		quota := s.apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: none}, spec: {hard: {pods: 0}}}")
		Eventually(quota.field("status.used.pods")).Should(Equal("0"))
		s.compose(stages(stage("only", cacheDeployment, job("migration", "succeed"))))
		s.facade("web", "{}")
		const refused = `  Unhealthy .*\n.*new Pods  FailedCreate  exceeded quota: none, requested: pods=1`
		watch := s.cli("status $KIND/web -n $NS --watch")
		Eventually(watch.Out.Contents).Should(And(MatchRegexp("Deployment cache"+refused), MatchRegexp("Job migration"+refused)))
	})

	It("lists the facades that a selector matches", func() {
		s.compose(stages(stage("only", configMap("{{ facade.metadata.name }}"))))
		s.readyFacade("web", "{}").patch("metadata: {labels: {team: payments}}")
		s.readyFacade("other", "{}")
		Expect(s.cli("status $KIND -n $NS -l team=payments").exits(0)).To(And(ContainSubstring("/web "), Not(ContainSubstring("/other "))))
		Expect(s.cli("status $KIND -n $NS --selector team!=payments --watch").exits(0)).To(And(ContainSubstring("/other "), Not(ContainSubstring("/web "))))
		Expect(s.cli("status $KIND -n $NS -l team=none").exits(0)).To(ContainSubstring("no facades that match team=none"))
		Expect(s.cli("status -l =").exits(1)).To(ContainSubstring("is not a label selector"))
		Expect(s.cli("status $KIND/web -l team").exits(1)).To(ContainSubstring("leave out the name, or the selector"))
	})

	It("serves a user who may read only the facades", func() {
		s.compose(stages(stage("only", job("broken", "fail"))))
		Eventually(s.facade("web", "{}").ready).Should(say("ResourceFailed"))
		tenant := s.userWith("tenant", "{apiGroups: [facade.compositions.google.com], resources: [$PLURAL], verbs: [get, list, watch]}")
		Expect(s.cli("status $KIND/web -n $NS --kubeconfig " + tenant).exits(0)).To(And(
			ContainSubstring("web  Failed"), MatchRegexp("you may not read the Plans.*segue-view"), ContainSubstring("Blocked (ResourceFailed)")))
		Expect(s.cli("status -n $NS --kubeconfig " + tenant).exits(0)).To(MatchRegexp(`/web +Failed +only`))
	})
})
