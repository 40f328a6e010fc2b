package install

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	. "github.com/onsi/gomega"
	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/engine"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"github.com/segue-project/segue/config"
)

const configDirectory = "../../../../config"

// objectSet holds objects by their kinds and names.
type objectSet map[string]*unstructured.Unstructured

func setOf(t *testing.T, objects []*unstructured.Unstructured) objectSet {
	t.Helper()
	set := objectSet{}
	for _, object := range objects {
		NewWithT(t).Expect(set).NotTo(HaveKey(describe(object)))
		set[describe(object)] = object
	}
	return set
}

// kustomized builds a kustomization that lies beside those of config/.
func kustomized(t *testing.T, kustomization string) objectSet {
	t.Helper()
	g, root := NewWithT(t), t.TempDir()
	g.Expect(os.CopyFS(root, os.DirFS(configDirectory))).To(Succeed())
	g.Expect(os.WriteFile(filepath.Join(root, "kustomization.yaml"), []byte(kustomization), 0o600)).To(Succeed())
	resources, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), root)
	g.Expect(err).NotTo(HaveOccurred())
	text, err := resources.AsYaml()
	g.Expect(err).NotTo(HaveOccurred())
	objects, err := decode(string(text))
	g.Expect(err).NotTo(HaveOccurred())
	return setOf(t, objects)
}

// templated renders the chart on disk for a release in a namespace.
func templated(t *testing.T, namespace, valuesYAML string) (objectSet, error) {
	t.Helper()
	g := NewWithT(t)
	chart, err := loader.Load(filepath.Join(configDirectory, "chart"))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(chart.CRDObjects()).To(BeEmpty(), "Helm never upgrades what is in crds/")
	values := map[string]any{}
	g.Expect(yaml.Unmarshal([]byte(valuesYAML), &values)).To(Succeed())
	input, err := util.ToRenderValues(chart, values, common.ReleaseOptions{Name: "any", Namespace: namespace}, nil)
	if err != nil {
		return nil, err
	}
	texts, err := engine.Render(chart, input)
	g.Expect(err).NotTo(HaveOccurred())
	var objects []*unstructured.Unstructured
	for name, text := range texts {
		if path.Ext(name) == ".yaml" {
			some, err := decode(text)
			g.Expect(err).NotTo(HaveOccurred())
			objects = append(objects, some...)
		}
	}
	return setOf(t, objects), nil
}

func TestEveryWayGivesTheSameObjects(t *testing.T) {
	const monitoring = "monitoring: {serviceMonitor: true, alerts: true, dashboard: true}"
	for name, tc := range map[string]struct {
		kustomization, values string
		// command is nil for what the command has no flag for.
		command *Options
	}{
		"default":      {"resources: [default]", "{}", &Options{}},
		"unrestricted": {"resources: [unrestricted]", "unrestricted: true", &Options{Unrestricted: new(true)}},
		"an image": {
			"resources: [default]\nimages: [{name: segue, newName: registry.example.com/segue, newTag: v1}]",
			"image: registry.example.com/segue:v1", &Options{Image: "registry.example.com/segue:v1"},
		},
		"monitoring": {"resources: [default, monitoring]", monitoring, nil},
		"a shard":    {"resources: [default, shard]", "shards: [example]", nil},
		"all":        {"resources: [unrestricted, shard, monitoring]", "unrestricted: true\nshards: [example]\n" + monitoring, nil},
		"every setting of the Pods": {`
resources: [default, shard]
patches:
- target: {kind: Deployment}
  patch: |-
    - {op: replace, path: /spec/replicas, value: 3}
    - {op: add, path: /spec/template/metadata/annotations, value: {a: b}}
    - {op: add, path: /spec/template/spec/imagePullSecrets, value: [{name: login}]}
    - {op: add, path: /spec/template/spec/priorityClassName, value: high}
    - {op: add, path: /spec/template/spec/nodeSelector/pool, value: system}
    - {op: add, path: /spec/template/spec/tolerations, value: [{operator: Exists}]}
    - {op: add, path: /spec/template/spec/affinity, value: {nodeAffinity: {}}}
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: --log-format=json}
    - {op: add, path: /spec/template/spec/containers/0/env, value: [{name: A, value: b}]}
    - {op: add, path: /spec/template/spec/containers/0/resources/limits/memory, value: 4Gi}`, `
shards: [example]
replicas: 3
podAnnotations: {a: b}
imagePullSecrets: [login]
priorityClassName: high
nodeSelector: {pool: system}
tolerations: [{operator: Exists}]
affinity: {nodeAffinity: {}}
extraArgs: [--log-format=json]
env: [{name: A, value: b}]
resources: {limits: {memory: 4Gi}}`, nil},
	} {
		t.Run(name, func(t *testing.T) {
			g, want := NewWithT(t), kustomized(t, tc.kustomization)
			g.Expect(want).To(HaveKey("Deployment " + deploymentName))
			chart, err := templated(t, "default", tc.values)
			g.Expect(err).NotTo(HaveOccurred())
			if diff := cmp.Diff(want, chart); diff != "" {
				t.Errorf("the chart (+) differs from the kustomization (-); has make generate run?\n%s", diff)
			}
			if tc.command == nil {
				return
			}
			manifests, err := Manifests(*tc.command)
			g.Expect(err).NotTo(HaveOccurred())
			if diff := cmp.Diff(want, setOf(t, manifests)); diff != "" {
				t.Errorf("segue install (+) differs from the kustomization (-):\n%s", diff)
			}
		})
	}
}

func TestWhatHoldsDataOutlivesTheRelease(t *testing.T) {
	g := NewWithT(t)
	crds, err := config.CRDs()
	g.Expect(err).NotTo(HaveOccurred())
	want := []string{"Namespace composition-system", "ValidatingAdmissionPolicy " + guardName, "ValidatingAdmissionPolicyBinding " + guardName}
	want = append(want, "ValidatingAdmissionPolicy segue-protected", "ValidatingAdmissionPolicyBinding segue-protected")
	for _, text := range crds {
		objects, err := decode(string(text))
		g.Expect(err).NotTo(HaveOccurred())
		want = append(want, describe(objects[0]))
	}
	kept := kustomized(t, "resources: [unrestricted, shard, monitoring]")
	maps.DeleteFunc(kept, func(_ string, object *unstructured.Unstructured) bool {
		return object.GetAnnotations()["helm.sh/resource-policy"] != "keep"
	})
	g.Expect(slices.Collect(maps.Keys(kept))).To(ConsistOf(want))
}

func TestTheChartLeavesOutANamespaceThatIsNotItsToMake(t *testing.T) {
	for namespace, values := range map[string]string{"composition-system": "{}", "default": "namespace: {create: false}"} {
		objects, err := templated(t, namespace, values)
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		NewWithT(t).Expect(objects).To(And(HaveKey("Deployment segue"), Not(HaveKey("Namespace composition-system"))))
	}
}

func TestTheChartLabelsMonitoringAlone(t *testing.T) {
	g := NewWithT(t)
	objects, err := templated(t, "default", "monitoring: {serviceMonitor: true, alerts: true, dashboard: true, labels: {release: prometheus}}")
	g.Expect(err).NotTo(HaveOccurred())
	maps.DeleteFunc(objects, func(_ string, object *unstructured.Unstructured) bool { return object.GetLabels()["release"] == "" })
	g.Expect(slices.Collect(maps.Keys(objects))).To(ConsistOf(slices.Collect(maps.Keys(kustomized(t, "resources: [monitoring]")))))
}

func TestTheChartRefusesBadValues(t *testing.T) {
	for values, want := range map[string]string{
		"replica: 3":           "replica",
		`image: ""`:            "/image",
		"shards: [Big]":        "/shards/0",
		`shards: [""]`:         "/shards/0",
		"shards: [a, a]":       "/shards",
		`unrestricted: "no"`:   "/unrestricted",
		"monitoring: {on: 1}":  "/monitoring",
		"extraArgs: --verbose": "/extraArgs",
	} {
		_, err := templated(t, "default", values)
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(want)), values)
	}
}
