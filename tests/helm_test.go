package tests

import (
	"fmt"
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/segue-project/segue/internal/testutil/charttest"
)

// chartSettings is a template that shows which edition of a chart was rendered.
func chartSettings(edition string) string {
	return configMap("{{ .Release.Name }}", "edition: "+edition, "color: {{ .Values.color | quote }}")
}

func packagedChart(edition string) []byte {
	return charttest.Pack(map[string]string{
		"Chart.yaml":              "{apiVersion: v2, name: app, version: 1.0.0}",
		"values.yaml":             "color: grey",
		"templates/settings.yaml": chartSettings(edition),
	})
}

// helmStage writes a Composition's expanders with one helm stage.
func helmStage(spec string) string {
	return stages("- name: chart\n  type: helm\n  template: |\n" + indent(spec, 4))
}

// inlineChart writes the spec of a chart with one file in each of these lists.
func inlineChart(files map[string]string) string {
	text := "chart: {apiVersion: v2, name: app, version: 1.0.0}\n"
	for _, list := range []string{"templates", "crds"} {
		if files[list] != "" {
			text += list + ":\n- name: a.yaml\n  template: |\n" + indent(files[list], 4) + "\n"
		}
	}
	return text
}

var _ = Describe("A helm stage", func() {
	var s *scenario

	BeforeEach(func() { s = newScenario() })

	It("renders the chart of a HelmConfiguration, and follows edits to it", func() {
		configure := func(edition string) {
			s.apply("apiVersion: " + segueAPI + "\nkind: HelmConfiguration\nmetadata: {name: chart}\nspec:\n" + indent(`
chart: {apiVersion: v2, name: app, version: 1.0.0}
templates:
- name: settings.yaml
  content:
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: "{{ .Release.Name }}"}
    data: {size: "{{ .Values.$PLURAL.spec.size }}", edition: `+edition+`}`, 2))
		}
		configure("first")
		s.compose(stages("- {name: chart, type: helm, version: v0.0.1, template: '', configref: {name: chart, namespace: $NS}}"))
		s.readyFacade("shop", "size: 9007199254740993")
		Expect(s.configMap("shop").value("data.size")).To(Equal("9007199254740993"))

		configure("second")
		Eventually(s.configMap("shop").field("data.edition")).Should(Equal("second"))
	})

	It("runs the chart sample, and prunes a subchart that is turned off", func() {
		var facade object
		for _, name := range []string{"composition", "facade"} {
			text, err := os.ReadFile("../samples/chart/" + name + ".yaml")
			Expect(err).NotTo(HaveOccurred())
			facade = s.apply(strings.NewReplacer("kind: Site", "kind: $KIND", "\n  name: site", "\n  name: $PLURAL", "namespace: default", "namespace: $NS").Replace(string(text)))
		}
		facade.waitUntilReady()
		Expect(s.child("apps/v1", "Deployment", "handbook-site").value("spec.replicas")).To(BeEquivalentTo(3))
		cache := s.child("apps/v1", "Deployment", "handbook-site-cache")
		Expect(cache.exists()).To(BeTrue())

		facade.patch("spec: {cache: false}")
		Eventually(cache.get).Should(BeNil())
	})

	It("refuses a random value, until the configuration has its object applied once", func() {
		chart := inlineChart(map[string]string{"templates": configMap("{{ .Release.Name }}-key", "key: k{{ randAlphaNum 16 }}")})
		s.compose(helmStage(chart))
		facade := s.facade("shop", "size: 1")
		Eventually(facade.ready).Should(say("EvaluateStatusFailed", "differs between two renders"))

		s.compose(helmStage(chart + `annotate: [{kind: ConfigMap, name: "*-key", annotations: {compositions.google.com/apply: once}}]`))
		facade.waitUntilReady()
		key := s.configMap("shop-key").value("data.key")
		s.readyFacade("shop", "size: 2")
		Expect(s.configMap("shop-key").value("data.key")).To(Equal(key))
	})

	It("shares the objects of crds among facades, and leaves them when those go", func() {
		s.compose("\nnamespaceMode: explicit" + helmStage(inlineChart(map[string]string{"crds": widgetCRD, "templates": chartSettings("first")})))
		shop, blog := s.readyFacade("shop", "size: 1"), s.readyFacade("blog", "size: 1")
		crd := object{"apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "widgets." + s.namespace + ".example.com"}
		uid := crd.uid()
		Expect(uid).NotTo(BeEmpty())

		shop.deleteAndWait()
		Expect(blog.ready()).To(beTrue())
		blog.deleteAndWait()
		Expect(crd.uid()).To(Equal(uid))
		Expect(crd.deleting()).To(BeFalse())
	})

	It("shows the cluster's Capabilities, and a CRD as soon as it is installed", func() {
		s.compose(helmStage(inlineChart(map[string]string{"templates": configMap("abilities",
			"version: {{ .Capabilities.KubeVersion.Version }}",
			`jobs: {{ .Capabilities.APIVersions.Has "batch/v1/Job" | quote }}`,
			`widgets: {{ .Capabilities.APIVersions.Has "$NS.example.com/v1/Widget" | quote }}`)})))
		s.readyFacade("shop", "size: 1")
		Expect(s.configMap("abilities").value("data")).To(SatisfyAll(
			HaveKeyWithValue("version", HavePrefix("v1.")), HaveKeyWithValue("jobs", "true"), HaveKeyWithValue("widgets", "false")))

		s.widgetCRD()
		Eventually(s.configMap("abilities").field("data.widgets")).Should(Equal("true"))
	})

	Context("with a source", sandboxOnly, func() {
		var server *charttest.Server

		access := func(password string) {
			s.apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: access}, stringData: {username: me, password: %s, ca.crt: %q}}", password, server.CA()))
		}
		source := func(address, more string) string {
			return helmStage(fmt.Sprintf("source: {url: %q, secretRef: {name: access, namespace: $NS}, %s}\nvalues: {color: '${facade.spec.color}'}", address, more))
		}
		// Each way to publish returns the stages that use the archive.
		inRegistry := func(name string, archive []byte) string {
			address, _ := server.Push("charts/"+name, "1.0.0", archive)
			return source(address, "version: 1.0.0")
		}
		asFile := func(name string, archive []byte) string { return source(server.Put("/"+name+".tgz", archive), "") }
		// badFile publishes an archive, and returns a function that publishes the correct one.
		badFile := func(archive []byte) (string, func()) {
			return asFile("next", archive), func() { asFile("next", packagedChart("second")) }
		}

		BeforeEach(func() {
			server = charttest.NewServer()
			DeferCleanup(server.Close)
			server.RequireLogin("me", "open-sesame")
			access("open-sesame")
		})

		DescribeTable("fetches the chart once for all facades",
			func(publish func(string, []byte) string) {
				s.compose(publish("app", packagedChart("first")))
				fetched := server.Requests()
				s.readyFacade("shop", "color: red")
				s.readyFacade("blog", "color: blue")
				Expect(s.configMap("shop").value("data.color")).To(Equal("red"))
				Expect(s.configMap("blog").value("data.color")).To(Equal("blue"))
				Expect(server.Requests()).To(Equal(fetched))
			},
			Entry("from a registry", inRegistry),
			Entry("from a web server", asFile),
		)

		DescribeTable("names the cause, keeps the live objects and recovers by itself",
			func(cause string, spoil func() (stages string, fix func())) {
				s.compose(inRegistry("app", packagedChart("first")))
				s.readyFacade("shop", "color: red")
				settings := s.configMap("shop")
				uid := settings.uid()

				next, fix := spoil()
				composition := s.submit(next)
				Eventually(composition.condition("Error")).Should(say("ValidationFailed", `stage "chart"`, cause))
				Expect(composition.yaml()).NotTo(ContainSubstring("sesame"))
				s.facade("shop", "color: blue")
				Eventually(settings.field("data")).Should(Equal(map[string]any{"edition": "first", "color": "blue"}))

				fix()
				composition.waitUntilReady()
				Eventually(settings.field("data.edition")).Should(Equal("second"))
				Expect(settings.uid()).To(Equal(uid))
			},
			Entry("an unreachable registry", "the server is unreachable", func() (string, func()) {
				server.Override(charttest.HangUp)
				return inRegistry("next", packagedChart("second")), func() { server.Override(nil) }
			}),
			Entry("a wrong password", "401 Unauthorized", func() (string, func()) {
				access("shut-sesame")
				return inRegistry("next", packagedChart("second")), func() { access("open-sesame") }
			}),
			Entry("a missing Secret", "/access: it does not exist", func() (string, func()) {
				s.child("v1", "Secret", "access").deleteAndWait()
				return inRegistry("next", packagedChart("second")), func() { access("open-sesame") }
			}),
			Entry("a wrong digest", "wrong digest", func() (string, func()) {
				_, fix := badFile(packagedChart("forged"))
				return source(server.URL+"/next.tgz", "digest: "+charttest.Digest(packagedChart("second"))), fix
			}),
			Entry("a corrupt archive", "the archive is corrupt", func() (string, func()) {
				return badFile(packagedChart("second")[:100])
			}),
			Entry("an oversized archive", "larger than the limit of 50 MiB", func() (string, func()) {
				return badFile(charttest.Pack(map[string]string{"big": strings.Repeat("a", 51<<20)}))
			}),
			Entry("a path that escapes", "escapes the chart", func() (string, func()) {
				return badFile(charttest.Pack(map[string]string{"../../outside": "a"}))
			}),
		)
	})
})
