package tests

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	k8stypes "k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// specs makes valid specs at random. No two of one kind differ in an immutable field.
type specs struct{ random *rand.Rand }

func (g specs) oneOf(choices ...string) string { return choices[g.random.IntN(len(choices))] }

// maybe is oneOf with the further choice of nothing.
func (g specs) maybe(choices ...string) string { return g.oneOf(append(choices, "")...) }

func joinPresent(parts []string) string {
	var present []string
	for _, part := range parts {
		if part != "" {
			present = append(present, part)
		}
	}
	return strings.Join(present, ", ")
}

func flowMap(fields ...string) string { return "{" + joinPresent(fields) + "}" }

func (g specs) shuffledList(items ...string) string {
	g.random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return "[" + joinPresent(items) + "]"
}

func (g specs) podTemplate(more string) string {
	probe := flowMap(g.oneOf("httpGet: {port: 80}", "httpGet: {port: 80, path: /up, scheme: HTTPS}", "tcpSocket: {port: 80}", "exec: {command: [ls]}", "grpc: {port: 81}"),
		g.maybe("periodSeconds: 5"))
	variable := func(name string) string {
		return flowMap("name: "+name, g.maybe("value: text", `value: ""`, "valueFrom: {fieldRef: {fieldPath: metadata.name}}", "valueFrom: {secretKeyRef: {name: s, key: k}}"))
	}
	container := flowMap("name: main", "image: "+g.oneOf("nginx", "'nginx:latest'", "'nginx:1.27-alpine'"), g.maybe("", "imagePullPolicy: Never"),
		g.maybe("readinessProbe: "+probe), g.maybe("env: "+g.shuffledList(variable("A"), g.maybe(variable("B")))),
		g.maybe("ports: [{name: web, containerPort: 80}]", "ports: [{name: web, containerPort: 81}]", "ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}]"),
		g.maybe("resources: {}", "resources: {limits: {cpu: 1000m}}"), g.maybe("volumeMounts: [{name: data, mountPath: /data}]"))
	volume := flowMap("name: data", g.maybe("emptyDir: {}", "emptyDir: {medium: Memory}", "configMap: {name: c}", "secret: {secretName: s}", "hostPath: {path: /tmp}"))
	return "template: {metadata: {labels: {app: none}}, spec: " + flowMap(more, "nodeSelector: {no-such: node}", "volumes: ["+volume+"]",
		"containers: "+g.shuffledList(container, g.maybe("{name: side, image: busybox}")),
		g.maybe("serviceAccountName: one", "serviceAccountName: two", "serviceAccount: one", "serviceAccount: two"),
		g.maybe("hostNetwork: true", "dnsPolicy: Default"), g.maybe("securityContext: {runAsUser: 1}", "securityContext: {}")) + "}"
}

const noPods = "selector: {matchLabels: {app: none}}"

func (g specs) deployment() string {
	return flowMap("replicas: 0", noPods, g.podTemplate(""), g.maybe("revisionHistoryLimit: 2"),
		g.maybe("strategy: {type: Recreate}", "strategy: {type: RollingUpdate}", "strategy: {rollingUpdate: {maxSurge: 2}}", "strategy: {}"))
}

func (g specs) statefulSet() string {
	return flowMap("replicas: 0", noPods, g.podTemplate(""), g.maybe("persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}"),
		g.maybe("updateStrategy: {type: OnDelete}", "updateStrategy: {type: RollingUpdate}", "updateStrategy: {rollingUpdate: {partition: 1}}"))
}

func (g specs) daemonSet() string {
	return flowMap(noPods, g.podTemplate(""),
		g.maybe("updateStrategy: {type: OnDelete}", "updateStrategy: {type: RollingUpdate}", "updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}"))
}

func (g specs) cronJob() string {
	return flowMap("suspend: true", "schedule: '0 0 1 1 *'", g.maybe("concurrencyPolicy: Forbid"),
		"jobTemplate: {spec: "+flowMap(g.podTemplate("restartPolicy: Never"), g.maybe("completions: 2"))+"}")
}

func (g specs) service() string {
	ports := "ports: " + g.oneOf("[{port: 80}]", "[{name: web, port: 80}]", "[{name: web, port: 81, targetPort: 8080}]", "[{name: web, port: 80, targetPort: web}]",
		"[{name: web, port: 443}, {name: old, port: 80}]", "[{name: tcp, port: 53}, {name: web, port: 53, protocol: UDP}]")
	affinity := g.maybe("sessionAffinity: None", "sessionAffinity: ClientIP", "sessionAffinity: ClientIP, sessionAffinityConfig: {clientIP: {timeoutSeconds: 60}}")
	inside := joinPresent([]string{ports, affinity, g.maybe("internalTrafficPolicy: Local"), g.maybe("selector: {a: b}", "selector: {c: d}")})
	outside := g.maybe("externalTrafficPolicy: Local", "externalTrafficPolicy: Cluster")
	return g.oneOf(flowMap(inside), flowMap("type: ClusterIP", inside), flowMap("type: NodePort", inside, outside), flowMap("type: LoadBalancer", inside, outside),
		flowMap("type: ExternalName, externalName: db.example.com", g.maybe(ports)))
}

func (g specs) ingress() string {
	backend := func() string {
		return g.oneOf("{service: {name: a, port: {number: 80}}}", "{service: {name: a, port: {name: web}}}", "{resource: {kind: Bucket, name: b}}")
	}
	fallback := "defaultBackend: " + backend()
	rules := "rules: [{http: {paths: [{path: /, pathType: Prefix, backend: " + backend() + "}]}}]"
	return flowMap(g.oneOf(fallback, rules, fallback+", "+rules), g.maybe("tls: [{secretName: s}]"))
}

func (g specs) autoscaler() string {
	return flowMap("scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: absent}", "maxReplicas: 5", g.maybe("minReplicas: 2"),
		g.maybe("metrics: [{type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 1Gi}}}]"),
		g.maybe("behavior: {scaleUp: {stabilizationWindowSeconds: 30}}", "behavior: {scaleDown: {selectPolicy: Disabled}}"))
}

func (g specs) disruptionBudget() string {
	return flowMap(g.oneOf(noPods, "selector: {matchExpressions: [{key: absent, operator: Exists}]}"), g.maybe("minAvailable: 1", "maxUnavailable: 10%"))
}

func (g specs) store() string {
	return flowMap(g.maybe("size: 1", "autoSize: true"), g.maybe("tier: gold"), g.maybe("options: {}", "options: {a: b}", "options: {c: d}"),
		g.maybe("tuning: {}", "tuning: {cache: 1}"), g.maybe("source: {git: {url: u}}", "source: {git: {url: u, branch: b}}", "source: {bucket: {}}", "source: {bucket: {name: b}}"),
		g.maybe("backup: {mode: Never}", "backup: {mode: Daily}", "backup: {hour: 5}", "backup: {}"),
		g.maybe("users: []", "users: [{name: a, role: owner}]", "users: [{name: b, role: owner}, {name: a}]"))
}

// randomChild is a child whose manifest is in its facade.
type randomChild struct {
	APIVersion string         `json:"apiVersion"`
	Kind       string         `json:"kind"`
	Name       string         `json:"name"`
	Spec       map[string]any `json:"spec"`
}

const randomChildren = `{% for child in facade.spec.children %}
---
apiVersion: {{ child.apiVersion }}
kind: {{ child.kind }}
metadata:
  name: {{ child.name }}
  annotations: {compositions.google.com/ready-if: "true"}
spec: {{ child.spec | tojson }}
{% endfor %}`

func (g specs) children(s *scenario) (children []randomChild) {
	for _, kind := range []struct {
		apiVersion, name string
		count            int
		spec             func() string
	}{
		{"apps/v1", "Deployment", 2, g.deployment}, {"apps/v1", "StatefulSet", 2, g.statefulSet}, {"apps/v1", "DaemonSet", 2, g.daemonSet},
		{"batch/v1", "CronJob", 1, g.cronJob}, {"v1", "Service", 4, g.service}, {"networking.k8s.io/v1", "Ingress", 1, g.ingress},
		{"autoscaling/v2", "HorizontalPodAutoscaler", 1, g.autoscaler}, {"policy/v1", "PodDisruptionBudget", 1, g.disruptionBudget},
		{s.expand("$NS.example.com/v1"), "Store", 4, g.store},
	} {
		for i := range kind.count {
			children = append(children, randomChild{kind.apiVersion, kind.name, fmt.Sprintf("child-%d", i), decodeObject(kind.spec()).Object})
		}
	}
	return children
}

func (c randomChild) in(s *scenario) object { return s.child(c.APIVersion, c.Kind, c.Name) }

// created returns what the server would make of the manifest as a new object.
func (c randomChild) created(s *scenario) *unstructured.Unstructured {
	GinkgoHelper()
	fresh := s.child(c.APIVersion, c.Kind, "fresh").empty()
	fresh.Object["spec"] = c.Spec
	Expect(kube.Create(ctx, fresh, client.DryRunAll)).To(Succeed())
	return fresh
}

func jsonOf(value any) string {
	GinkgoHelper()
	text, err := json.Marshal(value)
	Expect(err).NotTo(HaveOccurred())
	return string(text)
}

// comparableSpec returns a spec with one word for all the addresses and ports that the server allocates.
func comparableSpec(u *unstructured.Unstructured) map[string]any {
	spec, _ := u.Object["spec"].(map[string]any)
	ports, _ := spec["ports"].([]any)
	for _, holder := range append([]any{spec}, ports...) {
		fields, _ := holder.(map[string]any)
		for _, name := range []string{"clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort"} {
			if fields[name] != nil {
				fields[name] = "allocated"
			}
		}
	}
	return spec
}

var _ = Describe("Between random valid manifests", sandboxOnly, func() {
	var s *scenario
	BeforeEach(func() {
		s = newScenario()
		s.apply(storeCRD)
		s.compose(stages(stage("only", randomChildren)))
	})
	// reach edits the facade, and fails as soon as a manifest is refused.
	reach := func(children []randomChild, round int) {
		GinkgoHelper()
		facade := s.facade("web", fmt.Sprintf("{round: %d, children: %s}", round, jsonOf(children)))
		Eventually(facade.ready).Should(Or(beTrue(), say("FailedApplyingManifests", "is invalid")))
		Expect(facade.ready()).NotTo(say("FailedApplyingManifests"))
	}

	DescribeTable("going from one to the next ends as creating it would", func(seed int) {
		g := specs{rand.New(rand.NewPCG(uint64(seed), 0))}
		var previous []randomChild
		uids := map[object]k8stypes.UID{}
		for round := range 8 {
			children := g.children(s)
			reach(children, round)
			for i, child := range children {
				live := child.in(s).get()
				if round == 0 {
					uids[child.in(s)] = live.GetUID()
					continue
				}
				step := fmt.Sprintf("%s\nfrom %s\nto   %s", child.Kind, jsonOf(previous[i].Spec), jsonOf(child.Spec))
				Expect(live.GetUID()).To(Equal(uids[child.in(s)]), step)
				Expect(comparableSpec(live)).To(BeComparableTo(comparableSpec(child.created(s))), step)
			}
			previous = children
		}
	}, Entry(nil, 1), Entry(nil, 2))

	It("a child that someone has changed to one is brought to the next", func() {
		g := specs{rand.New(rand.NewPCG(3, 0))}
		reach(g.children(s), 0)
		for round := 1; round <= 4; round++ {
			s.composition().patch("spec: {paused: true}")
			facade := object{facadeAPI, s.kind, s.namespace, "web"}
			Eventually(facade.ready).Should(say("Paused"))
			for _, edit := range g.children(s) {
				patch := client.RawPatch(k8stypes.JSONPatchType, []byte(`[{"op": "add", "path": "/spec", "value": `+jsonOf(edit.Spec)+`}]`))
				Expect(kube.Patch(ctx, edit.in(s).empty(), patch, client.FieldOwner("kubectl-edit"))).To(Succeed())
			}
			s.composition().patch("spec: {paused: false}")
			children := g.children(s)
			reach(children, round)
			for _, child := range children {
				// An object has all of a manifest if applying that changes nothing.
				live, applied := child.in(s).get(), child.in(s).empty()
				applied.Object["spec"] = child.Spec
				Expect(kube.Apply(ctx, client.ApplyConfigurationFromUnstructured(applied), client.FieldOwner("tester"), client.ForceOwnership, client.DryRunAll)).To(Succeed())
				Expect(applied.Object["spec"]).To(BeComparableTo(live.Object["spec"]), jsonOf(child))
			}
		}
	})
})
