package tests

import (
	"fmt"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/api/v1alpha1"
)

const (
	segueAPI  = "composition.google.com/v1alpha1"
	facadeAPI = "facade.compositions.google.com/v1"
)

var scenarios int

// scenario is a spec's own namespace, facade kind and Composition. In the YAML
// that it is given, $NS, $KIND and $PLURAL stand for them.
type scenario struct {
	namespace, kind, plural string
}

// newScenario returns a scenario whose facades and Composition are cleaned up, so that
// they cannot disturb later specs.
func newScenario() *scenario {
	GinkgoHelper()
	scenarios++
	s := &scenario{
		namespace: fmt.Sprintf("team-%d", scenarios),
		kind:      fmt.Sprintf("Case%dApp", scenarios),
		plural:    fmt.Sprintf("case%dapps", scenarios),
	}
	s.apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}")
	DeferCleanup(s.cleanUp)
	DeferCleanup(s.checkPods)
	return s
}

func (s *scenario) cleanUp() {
	onSandbox(controller.start)
	var plans v1alpha1.PlanList
	Expect(kube.List(ctx, &plans, client.InNamespace(s.namespace))).To(Succeed())
	for _, plan := range plans.Items {
		if plan.Inventory != nil {
			f := plan.Inventory.Facade
			Expect(client.IgnoreNotFound(kube.Delete(ctx, object{f.Group + "/" + f.Version, f.Kind, f.Namespace, f.Name}.empty()))).To(Succeed())
		}
	}
	// Else a restart would fetch its chart, or call its expander, from a server that has gone.
	Expect(client.IgnoreNotFound(kube.Delete(ctx, s.composition().empty()))).To(Succeed())
}

func (s *scenario) expand(text string) string {
	return strings.NewReplacer("$NS", s.namespace, "$KIND", s.kind, "$PLURAL", s.plural).Replace(text)
}

func (s *scenario) apply(text string) object {
	GinkgoHelper()
	return applyIn(s.namespace, s.expand(text))
}

// submit applies the scenario's Composition with this spec. Unless the spec has a
// schema or an inputAPIGroup, its facades may have any fields.
func (s *scenario) submit(spec string) object {
	GinkgoHelper()
	if !strings.Contains(spec, "\nschema:") && !strings.Contains(spec, "\ninputAPIGroup:") {
		spec += "\nschema: {kind: $KIND}"
	}
	return s.apply("apiVersion: " + segueAPI + "\nkind: Composition\nmetadata: {name: $PLURAL}\nspec:\n" + indent(spec, 2))
}

// compose is submit for a Composition that is valid.
func (s *scenario) compose(spec string) object {
	GinkgoHelper()
	composition := s.submit(spec)
	composition.waitUntilReady()
	return composition
}

// facade creates or edits a facade.
func (s *scenario) facade(name, spec string) object {
	GinkgoHelper()
	return s.apply(fmt.Sprintf("apiVersion: %s\nkind: $KIND\nmetadata: {name: %s}\nspec:\n%s", facadeAPI, name, indent(spec, 2)))
}

// readyFacade is facade for one that becomes Ready.
func (s *scenario) readyFacade(name, spec string) object {
	GinkgoHelper()
	facade := s.facade(name, spec)
	facade.waitUntilReady()
	return facade
}

func (s *scenario) plan(facade string) object {
	return object{segueAPI, "Plan", s.namespace, s.plural + "-" + facade}
}

func (s *scenario) child(apiVersion, kind, name string) object {
	return object{apiVersion, kind, s.namespace, name}
}

func (s *scenario) configMap(name string) object { return s.child("v1", "ConfigMap", name) }

// requests returns a function that lists the controller's requests in the
// scenario's namespace since a mark.
func (s *scenario) requests(since mark) func() []request {
	return func() []request {
		return only(since.requests(), func(r request) bool { return r.namespace == s.namespace })
	}
}

// scenarioNumber finds the number of a scenario in a namespace, a kind or a name.
var scenarioNumber = regexp.MustCompile(`(?:team-|case)(\d+)`)

// requestsAnywhere is requests, with those for the scenario's cluster-scoped objects and those that
// name no object. Earlier specs leave objects that the controller rightly attends to after a start:
// it confirms each stray, and gives a CRD the new port of its conversion webhook.
func (s *scenario) requestsAnywhere(since mark) func() []request {
	return func() []request {
		return only(since.requests(), func(r request) bool {
			about := scenarioNumber.FindStringSubmatch(r.String())
			if about == nil {
				return r.namespace == "" && r.name == ""
			}
			return "team-"+about[1] == s.namespace
		})
	}
}

// deletions lists the names of the children deleted since a mark, in order.
func (s *scenario) deletions(since mark) []string {
	var names []string
	for _, r := range s.requests(since)() {
		if r.verb == "delete" && r.resource != "plans" && r.code < 300 {
			names = append(names, r.name)
		}
	}
	return names
}

// widgetCRD installs the kind Widget in the group $NS.example.com. It declares
// conditions, and has no controller: a spec writes its status.
func (s *scenario) widgetCRD() object {
	GinkgoHelper()
	return s.apply(widgetCRD)
}

const widgetCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.$NS.example.com}
spec:
  group: $NS.example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema: &schema
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
            properties:
              conditions: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}
  - {name: v2, served: true, storage: false, subresources: {status: {}}, schema: *schema}
`

const readyStatus = `status: {conditions: [{type: Ready, status: "True"}]}`

func (s *scenario) widget(name string) object {
	return s.child(s.namespace+".example.com/v1", "Widget", name)
}

// stage writes a Jinja stage of a Composition's expanders.
func stage(name string, documents ...string) string {
	return fmt.Sprintf("- name: %s\n  template: |\n    # %s\n%s\n", name, name, indent(strings.Join(documents, "\n---\n"), 4))
}

// stages writes a Composition's expanders.
func stages(each ...string) string { return "\nexpanders:\n" + strings.Join(each, "") }

// configMap writes a ConfigMap with these lines of data.
func configMap(name string, data ...string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\ndata:\n%s", name, indent(strings.Join(data, "\n"), 2))
}

// annotated adds annotations to what configMap, widget or job has written.
func annotated(manifest, annotations string) string {
	return strings.Replace(manifest, "metadata:\n", "metadata:\n  annotations: {"+annotations+"}\n", 1)
}

func widget(name string) string {
	return "apiVersion: $NS.example.com/v1\nkind: Widget\nmetadata:\n  name: " + name
}

// when wraps a manifest in a Jinja condition.
func when(condition, manifest string) string {
	return "{% if " + condition + " %}\n" + manifest + "\n{% endif %}"
}

func indent(text string, width int) string {
	pad := strings.Repeat(" ", width)
	return pad + strings.ReplaceAll(strings.Trim(text, "\n"), "\n", "\n"+pad)
}
