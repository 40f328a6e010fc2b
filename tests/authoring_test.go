package tests

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	k8stypes "k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var _ = Describe("A Composition's variables and library", func() {
	It("are part of the revision", func() {
		s := newScenario()
		compose := func(suffix, macro string) {
			s.compose(stages(stage("only", `{% from "lib.j2" import shout %}`+"\n"+configMap("c", "v: {{ shout(variables.name) }}"))) +
				"variables: [{name: name, expression: facade.metadata.name + '" + suffix + "'}]\n" +
				"library: {lib.j2: '{% macro shout(text) %}{{ text | " + macro + " }}{% endmacro %}'}\n" +
				"outputs: {name: '${variables.name}'}\n")
		}
		compose("-a", "upper")
		facade := s.readyFacade("web", "{}")
		Expect(s.configMap("c").value("data.v")).To(Equal("WEB-A"))
		Expect(facade.value("status.name")).To(Equal("web-a"))
		first := s.composition().value("status.currentRevision")

		compose("-b", "upper")
		Eventually(s.configMap("c").field("data.v")).Should(Equal("WEB-B"))
		compose("-b", "title")
		Eventually(s.configMap("c").field("data.v")).Should(Equal("Web-B"))
		facade.annotate("revision", fmt.Sprint(first))
		Eventually(s.configMap("c").field("data.v")).Should(Equal("WEB-A"))
	})

	It("do not let input shape the YAML", func() {
		s := newScenario()
		s.compose(stages(stage("only", configMap("c", `{% include "line.j2" %}`))) +
			"variables: [{name: text, expression: facade.spec.text}]\nlibrary: {line.j2: 'v: {{ variables.text }}'}\n")
		s.readyFacade("web", "text: a")
		Eventually(s.facade("web", "text: "+injectedBinding).ready).Should(say("EvaluateStatusFailed", "facade.spec.text", "tojson"))
		Expect(s.child("rbac.authorization.k8s.io/v1", "RoleBinding", "mine").exists()).To(BeFalse())
	})
})

var _ = Describe("A Composition that names files", func() {
	DescribeTable("is refused by the API server, which names the remedy", func(patch, field string) {
		s := newScenario()
		s.compose(stages(stage("only", configMap("c", "a: b"))))
		Expect(kube.Patch(ctx, s.composition().empty(), client.RawPatch(k8stypes.MergePatchType, []byte(patch)))).To(MatchError(And(ContainSubstring(field), ContainSubstring("segue bundle"))))
	},
		Entry("in templateFile", `{"spec": {"expanders": [{"name": "a", "templateFile": "a.j2"}]}}`, "spec.expanders[0].templateFile"),
		Entry("in libraryFiles", `{"spec": {"libraryFiles": ["a.j2"]}}`, "spec.libraryFiles"),
	)

	It("is not Ready with a source.path", func() {
		s := newScenario()
		Eventually(s.submit(stages(typedStage("helm", "source: {path: chart}"))).ready).Should(say("ValidationFailed", "source.path", "segue bundle"))
	})
})
