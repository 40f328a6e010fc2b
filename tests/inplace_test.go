package tests

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// switchable is a Deployment that a facade changes in many ways.
const switchable = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations: {compositions.google.com/ready-if: "true"}
spec:
  replicas: 0
  {%- if facade.spec.recreate %}
  strategy: {type: Recreate}
  {%- endif %}
  selector: {matchLabels: {app: {{ facade.spec.app | default("web") }} } }
  template:
    metadata: {labels: {app: {{ facade.spec.app | default("web") }} } }
    spec:
      {%- if facade.spec.account %}
      serviceAccountName: own
      {%- endif %}
      containers:
      - name: web
        image: "nginx:1.{{ facade.spec.minor | default(27) }}-alpine"
        env:
        - {name: ALWAYS, value: a}
        {%- if facade.spec.debug %}
        - {name: DEBUG, value: b}
        {%- endif %}`

// storeCRD has defaults, a choice by oneOf, choices by CEL, a keyed list and an immutable field.
const storeCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: stores.$NS.example.com}
spec:
  group: $NS.example.com
  scope: Namespaced
  names: {kind: Store, plural: stores}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            x-kubernetes-validations:
            - {rule: "!has(oldSelf.id) || has(self.id) && self.id == oldSelf.id", message: the id is set for good}
            - {rule: "!(has(self.size) && has(self.autoSize))", message: give size or autoSize}
            - {rule: "!(has(self.size) && has(self.tuning) && has(self.tuning.grow))", message: a fixed size cannot grow}
            - {rule: "!has(self.locked) || has(self.size) == has(oldSelf.size)", message: size is immutable while locked}
            properties:
              id: {type: string}
              note: {type: string}
              locked: {type: boolean}
              size: {type: integer}
              autoSize: {type: boolean}
              tier: {type: string, default: standard}
              tuning: {type: object, properties: {grow: {type: boolean}, cache: {type: integer}}}
              options: {type: object, additionalProperties: {type: string}}
              peers: {type: array, items: {type: object, properties: {host: {type: string}, token: {type: string}}}}
              source:
                type: object
                oneOf: [{required: [git]}, {required: [bucket]}]
                properties:
                  git: {type: object, properties: {url: {type: string}, branch: {type: string, default: main}}}
                  bucket: {type: object, properties: {name: {type: string}, region: {type: string, default: north}}}
              backup:
                type: object
                default: {mode: Daily, hour: 3}
                x-kubernetes-validations: [{rule: "self.mode == 'Daily' || !has(self.hour)", message: only a daily backup has an hour}]
                properties: {mode: {type: string, default: Daily}, hour: {type: integer}}
              users:
                type: array
                maxItems: 8
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                x-kubernetes-validations: [{rule: "self.filter(u, u.role == 'owner').size() <= 1", message: there is one owner}]
                items: {type: object, required: [name], properties: {name: {type: string}, role: {type: string, maxLength: 16, default: reader}}}
`

const storeOfFacade = `apiVersion: $NS.example.com/v1
kind: Store
metadata:
  name: db
spec: {{ facade.spec.store | tojson }}`

// patchAs merges YAML into the object, as a field manager.
func (o object) patchAs(manager, text string) {
	GinkgoHelper()
	Expect(kube.Patch(ctx, o.empty(), mergePatch(text), client.FieldOwner(manager))).To(Succeed())
}

var _ = Describe("A manifest that an apply alone cannot reach", func() {
	var s *scenario
	var web, db object
	BeforeEach(func() {
		s = newScenario()
		web, db = s.child("apps/v1", "Deployment", "web"), s.child(s.expand("$NS.example.com/v1"), "Store", "db")
	})

	It("is reached past a default, as segue diff predicts, and others keep their fields", func() {
		s.compose(stages(stage("only", switchable)))
		s.readyFacade("web", "{}")
		web.patchAs("operator", "spec: {minReadySeconds: 7}")
		uid := web.uid()
		predicted := s.diffJSON(diffFacade("web", "{recreate: true}"))
		Expect(predicted.actions()).To(ConsistOf("update Deployment web"))
		Expect(predicted.Facades[0].Changes[0].Fields).To(SatisfyAll(ContainElement("spec.strategy.type"), HaveEach(HavePrefix("spec.strategy."))))
		s.readyFacade("web", "{recreate: true, debug: true}")
		Expect(web.value("spec.strategy")).To(Equal(map[string]any{"type": "Recreate"}))
		Expect(web.value("spec.minReadySeconds")).To(BeEquivalentTo(7))

		s.readyFacade("web", "{}")
		Expect(web.value("spec.strategy.type")).To(Equal("RollingUpdate"))
		Expect(web.value("spec.template.spec.containers[0].env")).To(HaveLen(1))
		Expect(web.uid()).To(Equal(uid))
	})

	It("is reached by an adoption", func() {
		s.createAs("helm", deployment)
		s.compose(stages(stage("only", switchable)) + "adoption: IfUnowned")
		s.readyFacade("web", "recreate: true")
		Expect(web.value("spec.strategy")).To(Equal(map[string]any{"type": "Recreate"}))
	})

	It("is restored after an edit of a list item's key, and another item stays", func() {
		s.compose(stages(stage("only", "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{name: http, port: 80}]}}")))
		facade, service := s.readyFacade("web", "{}"), s.child("v1", "Service", "web")
		address := service.value("spec.clusterIP")
		service.patch("spec: {ports: [{name: http, port: 83, targetPort: 80}, {name: metrics, port: 90}]}")
		Eventually(service.field("spec.ports")).Should(ConsistOf(HaveKeyWithValue("port", int64(80)), HaveKeyWithValue("port", int64(90))))
		Expect(service.value("spec.clusterIP")).To(Equal(address))
		Eventually(facade.events()).Should(ContainElement(HavePrefix("Restored")))
		facade.waitUntilReady()
	})

	It("is reached where the server fills a field in again from its alias, as segue diff predicts", func() {
		s.compose(stages(stage("only", switchable)))
		s.readyFacade("web", "account: true")
		s.diffAndApply(diffFacade("web", "{account: false}"))
		Expect(web.value("spec.template.spec")).NotTo(Or(HaveKey("serviceAccountName"), HaveKey("serviceAccount")))
	})

	It("costs another manager only the field that is in the way", func() {
		s.apply(storeCRD)
		s.compose(stages(stage("only", storeOfFacade)))
		s.readyFacade("web", "store: {tier: gold}")
		db.patchAs("operator", "spec: {id: abc, note: theirs, tuning: {grow: true, cache: 2}}")
		s.readyFacade("web", "store: {tier: gold, size: 1}")
		Expect(db.value("spec")).To(SatisfyAll(HaveKeyWithValue("id", "abc"), HaveKeyWithValue("note", "theirs"), HaveKey("size")))
		Expect(db.value("spec.tuning")).To(Equal(map[string]any{"cache": int64(2)}))
	})

	It("is reported if someone's field makes another immutable", func() {
		s.apply(storeCRD)
		s.compose(stages(stage("only", storeOfFacade)))
		s.readyFacade("web", "store: {tier: gold}")
		db.patchAs("operator", "spec: {locked: true}")
		Eventually(s.facade("web", "store: {tier: gold, size: 1}").ready).Should(say("FailedApplyingManifests", "immutable while locked"))
		Expect(db.value("spec.locked")).To(BeTrue())
	})

	It("is reported, with nothing written, if an immutable field changes too", func() {
		s.compose(stages(stage("only", switchable)))
		s.readyFacade("web", "account: true")
		before := web.value("spec")
		Eventually(s.facade("web", "{recreate: true, app: other}").ready).Should(say("FailedApplyingManifests", "immutable"))
		Expect(web.value("spec")).To(Equal(before))
	})

	It("is reached in place under apply: replace, unless an immutable field changes", func() {
		s.compose(stages(stage("only", strings.Replace(switchable, "annotations: {", "annotations: {"+applyReplace+", ", 1))))
		s.readyFacade("web", "{}")
		uid := web.uid()
		s.readyFacade("web", "recreate: true")
		Expect(web.uid()).To(Equal(uid))
		s.readyFacade("web", "app: other")
		Expect(web.uid()).NotTo(Equal(uid))
	})

	It("leaves an ordinary update at one request", sandboxOnly, func() {
		s.compose(stages(stage("only", switchable)))
		s.readyFacade("web", "{}")
		since := markAudit()
		for _, spec := range []string{"minor: 28", "debug: true", "{}"} {
			s.readyFacade("web", spec)
		}
		Expect(only(s.requests(since)(), func(r request) bool { return r.resource == "deployments" })).To(HaveLen(3))
	})
})

var _ = Describe("An empty placeholder", func() {
	var s *scenario
	BeforeEach(func() { s = newScenario() })

	It("is left to the controller that aggregates roles", sandboxOnly, func() {
		part := s.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS-part, labels: {into: $NS}}, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}`)
		DeferCleanup(func() { part.delete() })
		s.compose(stages(stage("only", `apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: $NS, labels: {v: "v{{ facade.spec.v }}"} }
aggregationRule: {clusterRoleSelectors: [{matchLabels: {into: $NS} }]}
rules: []`)) + "namespaceMode: explicit")
		facade, role := s.facade("web", "v: 1"), object{"rbac.authorization.k8s.io/v1", "ClusterRole", "", s.namespace}
		Eventually(role.field("rules")).Should(HaveLen(1))
		settle()
		Expect(facade.ready()).To(beTrue())
		s.readyFacade("web", "v: 2")
		Expect(role.value("rules")).To(HaveLen(1))
		Expect(facade.events()()).NotTo(ContainElement(HavePrefix("Restored")))
	})

	It("is left to whatever fills it in, also within an atomic list, until the template has a value", func() {
		s.apply(storeCRD)
		s.compose(stages(stage("only", storeOfFacade)))
		db := s.child(s.expand("$NS.example.com/v1"), "Store", "db")
		s.readyFacade("web", `store: {size: 1, note: "", peers: [{host: a, token: ""}]}`)
		db.patchAs("operator", "spec: {note: filled, peers: [{host: a, token: filled}]}")
		s.readyFacade("web", `store: {size: 2, note: "", peers: [{host: a, token: ""}]}`)
		Expect([]any{db.value("spec.note"), db.value("spec.peers[0].token")}).To(HaveEach("filled"))

		s.readyFacade("web", "store: {note: ours}")
		Expect(db.value("spec.note")).To(Equal("ours"))
		s.readyFacade("web", `store: {note: ""}`)
		Expect(db.value("spec.note")).To(Equal(""))
	})

	It("is restored after an edit by hand, and wherever it denies access", func() {
		s.compose(stages(stage("only", configMap("flags", `extra: ""`),
			"{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny}, spec: {podSelector: {}, ingress: []} }")))
		s.readyFacade("web", "{}")
		flags, policy := s.configMap("flags"), s.child("networking.k8s.io/v1", "NetworkPolicy", "deny")
		flags.patchAs("kubectl-edit", "data: {extra: edited}")
		policy.patchAs("dashboard", "spec: {ingress: [{}]}")
		Eventually(flags.field("data.extra")).Should(Equal(""))
		Eventually(policy.field("spec.ingress")).Should(BeNil())
	})
})

var _ = DescribeTable("After a restore without field managers, a field leaves with the template, and others' stay", sandboxOnly, func(atOnce, untracked bool) {
	s := newScenario()
	s.compose(stages(stage("only", configMap("conf", "a: b", when("facade.spec.debug", "debug: 'on'")), switchable)))
	facade := s.readyFacade("web", "{debug: true, account: true}")
	conf, web := s.configMap("conf"), s.child("apps/v1", "Deployment", "web")
	conf.patchAs("operator", "data: {theirs: stays}")
	web.patchAs("operator", "spec: {minReadySeconds: 7}")

	controller.stop()
	all := []object{s.plan("web"), facade, conf, web}
	restore(all, all...)
	if untracked {
		conf.patch("metadata: {managedFields: [{}]}")
		web.patch("metadata: {managedFields: [{}]}")
	}
	if atOnce {
		facade.patch("spec: {debug: false, account: false, recreate: true}")
	}
	controller.start()
	facade.waitUntilReady()
	facade.patch("spec: {debug: false, account: false, recreate: true}")
	facade.waitUntilReady()

	Expect(conf.value("data")).To(Equal(map[string]any{"a": "b", "theirs": "stays"}))
	Expect(web.value("spec.template.spec.containers[0].env")).To(HaveLen(1))
	Expect(web.value("spec.template.spec")).NotTo(HaveKey("serviceAccountName"))
	Expect(web.value("spec.minReadySeconds")).To(BeEquivalentTo(7))
},
	Entry("later", false, false),
	Entry("before the controller has seen the restored child", true, false),
	Entry("if not even the restore is recorded as a manager", true, true),
)

// behindStrictCreates runs the controller, for the rest of the spec, against a server that
// refuses to create a ConfigMap that names a resource version. It calls refusing before each refusal.
func behindStrictCreates(s *scenario, refusing func(name string)) {
	GinkgoHelper()
	controller.stop()
	kubeconfig, err := cluster.KubeconfigFor(controllerUser, "system:masters")
	Expect(err).NotTo(HaveOccurred())
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	Expect(err).NotTo(HaveOccurred())
	upstream, err := url.Parse(config.Host)
	Expect(err).NotTo(HaveOccurred())
	forward := httputil.NewSingleHostReverseProxy(upstream)
	forward.Transport, err = rest.TransportFor(config)
	Expect(err).NotTo(HaveOccurred())

	token := rand.Text()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, in *http.Request) {
		defer GinkgoRecover()
		if in.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		in.Header.Del("Authorization")
		if in.Method != http.MethodPatch || !strings.Contains(in.URL.Path, s.namespace+"/configmaps/") {
			defer func() { _ = recover() }() // a watch ends by a panic when its client goes
			forward.ServeHTTP(w, in)
			return
		}
		body, _ := io.ReadAll(in.Body)
		in.Body = io.NopCloser(bytes.NewReader(body))
		name := path.Base(in.URL.Path)
		if !bytes.Contains(body, []byte(`"resourceVersion"`)) || s.configMap(name).exists() {
			forward.ServeHTTP(w, in)
			return
		}
		refusing(name)
		cause := field.Invalid(field.NewPath("Metadata", "ResourceVersion"), "1", "field must not be set for a Create request")
		status := apierrors.NewInvalid(schema.GroupKind{Kind: "ConfigMap"}, name, field.ErrorList{cause}).Status()
		status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(int(status.Code))
		Expect(json.NewEncoder(w).Encode(status)).To(Succeed())
	}))
	DeferCleanup(server.Close)
	file := clientcmdapi.NewConfig()
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	file.Clusters["strict"] = &clientcmdapi.Cluster{Server: server.URL, CertificateAuthorityData: authority}
	file.AuthInfos["strict"] = &clientcmdapi.AuthInfo{Token: token}
	file.Contexts["strict"] = &clientcmdapi.Context{Cluster: "strict", AuthInfo: "strict"}
	file.CurrentContext = "strict"
	behind := newController(writeKubeconfig(file))
	DeferCleanup(behind.stop)
	behind.start()
}

var _ = Describe("An API that refuses a create with a resource version", sandboxOnly, func() {
	It("gets its children, and none is stolen", func() {
		s := newScenario()
		s.compose(stages(stage("only", configMap("{{ facade.metadata.name }}", "a: ours", when("facade.spec.extra", "extra: x")), annotated(configMap("common"), applyShared))))
		behindStrictCreates(s, func(name string) {
			if name == "raced" {
				s.createAs("rival", configMap("raced", "a: theirs"))
			}
		})
		s.readyFacade("web", "extra: true")
		Expect(s.configMap("common").exists()).To(BeTrue())
		s.readyFacade("web", "extra: false")
		Expect(s.configMap("web").value("data")).To(Equal(map[string]any{"a": "ours"}))

		raced := s.facade("raced", "{}")
		Eventually(raced.ready).Should(say("OwnershipConflict", "rival"))
		raced.deleteAndWait()
		Expect(s.configMap("raced").value("data.a")).To(Equal("theirs"))
	})
})
