package tests

import (
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// passwordChart keeps a generated password as many charts do, and has a checksum of another render of it.
const passwordChart = `
{{- define "password" }}{{ dig "data" "password" (randAlphaNum 16 | b64enc) (lookup "v1" "Secret" .Release.Namespace "login") }}{{ end }}
apiVersion: v1
kind: Secret
metadata: {name: login}
data: {password: {{ include "password" . | quote }} }
---
apiVersion: v1
kind: Service
metadata:
  name: server
  annotations: {sum: {{ include "password" . | sha256sum | quote }}, note: {{ tpl .Values.note . | quote }} }
spec: {ports: [{port: 80}]}`

var _ = Describe("A chart with generated values", func() {
	var s *scenario
	BeforeEach(func() { s = newScenario() })
	chart := func(more string) string {
		return helmStage(inlineChart(map[string]string{"templates": passwordChart}) + "values: {note: '${facade.spec.note}'}\n" + more)
	}

	It("keeps them through lookup, and is applied only once", func() {
		s.compose(chart("lookup: true"))
		s.readyFacade("web", "note: first")
		login, service := s.child("v1", "Secret", "login"), s.child("v1", "Service", "server")
		password, version := login.value("data.password"), service.value("metadata.resourceVersion")
		settle()
		Expect(service.value("metadata.resourceVersion")).To(Equal(version))
		sum := service.value("metadata.annotations.sum")

		s.readyFacade("web", "note: 'second {{ .Release.Name }}'")
		Expect(login.value("data.password")).To(Equal(password))
		Expect(service.value("metadata.annotations")).To(And(HaveKeyWithValue("sum", sum), HaveKeyWithValue("note", "second web")))
		Expect(s.plan("web").yaml()).NotTo(ContainSubstring(password.(string)))

		By("input that would look the password up")
		Eventually(s.facade("web", `note: '{{ include "password" . }}'`).ready).Should(say("EvaluateStatusFailed", "trustInput"))
	})

	It("may not look into another namespace", func() {
		s.compose(helmStage(inlineChart(map[string]string{"templates": configMap("out",
			`own: {{ (lookup "v1" "Namespace" "" "default").metadata.name }}`, `other: "{{ lookup "v1" "Secret" .Values.in "" | len }}"`)}) + "lookup: true\nvalues: {in: '${facade.spec.from}'}"))
		s.readyFacade("web", "from: $NS")
		Expect(s.configMap("out").value("data.own")).To(Equal("default"))
		Eventually(s.facade("web", "from: kube-system").ready).Should(say("EvaluateStatusFailed", "only the release's namespace"))
	})

	It("gets advice that is safe to follow", func() {
		patched := func(patches ...string) string {
			return strings.Replace(chart(""), "  type: helm", "  type: helm\n  patches: ["+strings.Join(patches, ", ")+"]", 1)
		}
		s.compose(patched())
		facade := s.facade("web", "note: first")
		Eventually(facade.ready).Should(say("EvaluateStatusFailed", "Secret", "lookup: true", "apply: fill"))
		fill := "{target: {kind: Secret}, merge: {metadata: {annotations: {compositions.google.com/apply: fill}}}}"
		s.compose(patched(fill))
		Eventually(facade.ready).Should(say("EvaluateStatusFailed", "Service", "at metadata.annotations.sum", "ignore-fields"))
		Expect(facade.ready().Message).NotTo(ContainSubstring("once"))

		s.compose(patched(fill, "{target: {kind: Service}, merge: {metadata: {annotations: {compositions.google.com/ignore-fields: metadata.annotations.sum}}}}"))
		facade.waitUntilReady()
		s.readyFacade("web", "note: second")
		Expect(s.child("v1", "Service", "server").value("metadata.annotations.note")).To(Equal("second"))
		onSandbox(func() { Expect(s.requests(settle())()).To(BeEmpty()) })
	})
})

var _ = Describe("A key that an object lacks", func() {
	It("is a warning under once, and is added under fill", func() {
		s := newScenario()
		login := func(mode string) string {
			return stages(stage("only", "apiVersion: v1\nkind: Secret\nmetadata: {name: login, annotations: {compositions.google.com/apply: "+mode+"}}\n"+
				"stringData:\n  admin: {{ password(16) | quote }}\n"+when("facade.spec.ha", "  replica: {{ password(16) | quote }}")))
		}
		s.compose(login("once"))
		s.readyFacade("web", "ha: false")
		secret := s.child("v1", "Secret", "login")
		admin := secret.value("data.admin")
		Expect(s.diff(diffFacade("web", "{ha: true}")).stdout).To(ContainSubstring("lacks data.replica"))
		facade := s.readyFacade("web", "ha: true")
		Expect(facade.ready()).To(say("ProcessedAllStages", "lacks data.replica", "fill"))
		Eventually(facade.events()).Should(ContainElement(HavePrefix("NotUpdated")))

		s.compose(login("fill"))
		Eventually(secret.field("data.replica")).ShouldNot(BeNil())
		replica := secret.value("data.replica")
		s.readyFacade("web", "{ha: true, edited: true}")
		Expect(secret.value("data")).To(Equal(map[string]any{"admin": admin, "replica": replica}))
		Expect(facade.ready().Message).NotTo(ContainSubstring("lacks"))
	})
})

var _ = Describe("A chart's CRDs", func() {
	var s *scenario
	BeforeEach(func() { s = newScenario() })
	// chart writes a version of a chart whose CRD has one version, with one field.
	chart := func(version, served, field, more string) string {
		crd := "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.$NS.example.com}, spec: {group: $NS.example.com, scope: Namespaced, " +
			"names: {kind: Widget, plural: widgets}, versions: [{name: " + served + ", served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {" + field + ": {type: string}}}}}]}}"
		return helmStage(strings.Replace(inlineChart(map[string]string{"crds": crd}), "1.0.0", version, 1)+more) + "\nnamespaceMode: explicit"
	}
	crd := func() object {
		return object{"apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "widgets." + s.namespace + ".example.com"}
	}
	fields := func() any { return crd().value("spec.versions[0].schema.openAPIV3Schema.properties") }
	runs := func(spec string) object {
		GinkgoHelper()
		revision := s.compose(spec).value("status.currentRevision")
		facade := s.facade("web", "{}")
		Eventually(facade.field("status.composition.installedRevision")).Should(Equal(revision))
		return facade
	}

	It("are updated on request, but never by an older chart, and keep their stored versions", func() {
		runs(chart("1.0.0", "v1", "first", ""))
		Expect(runs(chart("1.0.0", "v1", "second", "")).ready()).To(say("ProcessedAllStages", "crdPolicy: Update"))
		Expect(fields()).To(HaveKey("first"))

		updating := chart("1.0.0", "v1", "second", "crdPolicy: Update")
		Expect(s.diffJSON(diffComposition(updating)).actions()).To(ConsistOf("update CustomResourceDefinition " + crd().name))
		runs(updating)
		Expect(fields()).To(HaveKey("second"))
		runs(chart("2.0.0", "v2", "third", "crdPolicy: Update"))
		Expect(crd().value("spec.versions")).To(ConsistOf(HaveKeyWithValue("name", "v2"), HaveKeyWithValue("name", "v1")))
		runs(chart("1.5.0", "v1", "fourth", "crdPolicy: Update")).deleteAndWait()
		Expect(fields()).To(HaveKey("third"))
	})

	It("that come from elsewhere need adoption", func() {
		s.widgetCRD()
		s.compose(chart("1.0.0", "v1", "first", "crdPolicy: Update"))
		facade := s.facade("web", "{}")
		Eventually(facade.ready).Should(say("FailedApplyingManifests", "adoption"))
		Expect(fields()).NotTo(HaveKey("first"))
		s.compose(chart("1.0.0", "v1", "first", "crdPolicy: Update") + "\nadoption: IfUnowned")
		Eventually(fields).Should(HaveKey("first"))
	})
})

var _ = Describe("A stage's patches", func() {
	It("take values from the facade, and leave the live objects when they do not fit", func() {
		s := newScenario()
		s.compose(stages(withFields(stage("only", configMap("settings", "size: small", "old: key"), configMap("unwanted")), "patches:",
			`- {target: {kind: ConfigMap, name: "set*"}, merge: {data: {size: "${facade.spec.size}"}}}`,
			`- {target: {kind: ConfigMap, name: unwanted}, drop: true}`,
			`- {target: {kind: ConfigMap}, json: [{op: remove, path: "/data/${facade.spec.without}"}]}`)))
		s.readyFacade("web", `{size: "large\nextra: key", without: old}`)
		Expect(s.configMap("settings").value("data")).To(Equal(map[string]any{"size": "large\nextra: key"}))
		Expect(s.configMap("unwanted").exists()).To(BeFalse())

		Eventually(s.facade("web", "{size: huge, without: absent}").ready).Should(say("EvaluateStatusFailed", "patches[2] does not fit ConfigMap settings", "/data/absent"))
		Expect(s.configMap("settings").value("data.size")).To(HavePrefix("large"))
	})
})

var _ = Describe("segue init --chart", func() {
	It("writes a Composition that works, and a test that passes", func() {
		s, dir := newScenario(), GinkgoT().TempDir()
		s.cli("init " + dir + " --language helm --chart testdata/hooked").exits(0)
		Expect(s.cli("test " + dir).exits(0)).To(ContainSubstring("passed"))
		s.apply(bundled(filepath.Join(dir, "composition.yaml"))).waitUntilReady()
		facade := s.apply(strings.Replace(readFile(filepath.Join(dir, "facade.yaml")), "namespace: default", "namespace: $NS", 1))
		facade.waitUntilReady()
		Expect(s.child("v1", "Secret", "seed").exists()).To(BeTrue())
		facade.deleteAndWait()
	})
})
