package compiler_test

import (
	"context"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/compiler/builtin"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/expanders"
)

// library has the built-in expanders, two broken ones, and a Jinja2Configuration named typos.
type library struct{}

func (library) Expander(_ context.Context, name, version string) (compiler.Expander, error) {
	if name == "crashing" || name == "down" {
		return compiler.Expander{Expander: brokenExpander(name)}, nil
	}
	return builtin.Expander(name, version)
}

func (library) Object(_ context.Context, kind schema.GroupVersionKind, _, name string) (*kube.Object, error) {
	if name != "typos" {
		return nil, nil
	}
	object := kube.NewObject(map[string]any{"spec": map[string]any{"template": "{{ facade.spec.imgae }}\n{{ facade.spec.imaeg }}"}})
	object.SetGroupVersionKind(kind)
	return object, nil
}

type brokenExpander string

func (e brokenExpander) Compile(context.Context, expanders.Config) (expanders.Program, error) {
	if e == "crashing" {
		panic("in Compile")
	}
	return nil, &expanders.Error{Message: "the server is down", Temporary: true}
}

const facadeSchema = `{"type": "object", "properties": {"spec": {"type": "object", "properties": {"image": {"type": "string"}}}}}`

func compile(t *testing.T, text string, clusterScoped bool) (*compiler.Program, compiler.Validation) {
	t.Helper()
	g := NewWithT(t)
	var spec v1alpha1.CompositionSpec
	g.Expect(yaml.UnmarshalStrict([]byte("{"+text+"}"), &spec)).To(Succeed())
	api := compiler.API{Resource: "apps", Schema: []byte(facadeSchema), ClusterScoped: clusterScoped}
	definition, err := compiler.Resolve(t.Context(), library{}, spec, api)
	g.Expect(err).NotTo(HaveOccurred())
	return compiler.Compile(t.Context(), definition)
}

func TestEachErrorHasItsCodeAndPath(t *testing.T) {
	const valid = "expanders: [{name: a, template: x}], "
	second := func(fields string) string { return "expanders: [{name: a, template: x}, {" + fields + "}]" }
	for name, test := range map[string]struct {
		spec          string
		clusterScoped bool
		code          diag.Code
		path, message string
	}{
		"no stages":                    {"", false, diag.LimitExceeded, "expanders", "there are 0 stages"},
		"a name that is no label":      {second("name: b c"), false, diag.InvalidStageName, "expanders[1]", `stage "b c": the name must be`},
		"a name used twice":            {second("name: a"), false, diag.InvalidStageName, "expanders[1]", `stage "a": expanders[1] has the same name as expanders[0]`},
		"a type":                       {second("name: b, type: jinja"), false, diag.UnresolvedStage, "expanders[1].type", `stage "b": there is no expander of type "jinja"`},
		"a version":                    {second("name: b, version: v9"), false, diag.UnresolvedStage, "expanders[1].version", `stage "b": the expander jinja2 has no version "v9"`},
		"an absent configuration":      {second("name: b, configref: {name: c}"), false, diag.UnresolvedStage, "expanders[1].configref", `stage "b": Jinja2Configuration composition-system/c does not exist`},
		"no configuration kind":        {second("name: b, type: gotemplate, configref: {name: c}"), false, diag.UnresolvedStage, "expanders[1].configref", `stage "b": the expander gotemplate has no configuration kind`},
		"a template's syntax":          {second("name: b, template: '{{ 1 + }}'"), false, diag.ExpanderFailed, "expanders[1]", `stage "b": line 1`},
		"an expander that is down":     {second("name: b, type: down"), false, diag.ExpanderUnavailable, "expanders[1]", `stage "b": the server is down`},
		"a field in a template":        {second("name: b, template: '{{ facade.spec.imgae }}'"), false, diag.SchemaMismatch, "expanders[1]", `stage "b": line 1, column 16: spec.imgae is not in the schema`},
		"a condition's syntax":         {second("name: b, template: x, when: '1 +'"), false, diag.WhenFailed, "expanders[1].when", `stage "b": when: `},
		"a field in a condition":       {second("name: b, template: x, when: has(facade.spec.imgae)"), false, diag.WhenFailed, "expanders[1].when", `stage "b": when: `},
		"a variable's syntax":          {valid + "variables: [{name: a, expression: '1 +'}]", false, diag.VariableFailed, "variables[0].expression", "variables.a: "},
		"a variable twice":             {valid + "variables: [{name: a, expression: '1'}, {name: a, expression: '2'}]", false, diag.VariableFailed, "variables[1].expression", "variables.a: an earlier variable has the same name"},
		"a later variable":             {valid + "variables: [{name: a, expression: variables.b}, {name: b, expression: variables.a}]", false, diag.VariableFailed, "variables[0].expression", "variables.a: it reads variables.b, which is not defined before it"},
		"a variable of a stage":        {valid + "variables: [{name: a, expression: values.x}]", false, diag.VariableFailed, "variables[0].expression", "variables.a: a variable is evaluated before any stage"},
		"a password in a variable":     {valid + "variables: [{name: a, expression: password(8)}]", false, diag.VariableFailed, "variables[0].expression", "variables.a: password(8)"},
		"a variable in protectIf":      {valid + "variables: [{name: a, expression: 'true'}], protectIf: variables.a", false, diag.InvalidProtectIf, "protectIf", `protectIf: variables.a: unknown variable "variables"`},
		"a chart on disk":              {second("name: b, type: helm, template: 'source: {path: c}'"), false, diag.ExpanderFailed, "expanders[1]", `stage "b": line 1: source.path: a cluster cannot read files: apply the output of segue bundle`},
		"a reserved output":            {valid + "outputs: {conditions: a}", false, diag.OutputFailed, "outputs.conditions", "outputs.conditions: this field of the status is Segue's own"},
		"a field in an output":         {valid + "outputs: {a.b: '${facade.spec.imgae}'}", false, diag.OutputFailed, `outputs["a.b"]`, "outputs.a.b: "},
		"a rule without a kind":        {valid + "readiness: [{readyIf: 'true'}]", false, diag.InvalidReadinessRule, "readiness[0].kind", "readiness[0].kind: "},
		"a rule's readyIf":             {valid + "readiness: [{kind: A, readyIf: 'true'}, {kind: B, readyIf: '1 +'}]", false, diag.InvalidReadinessRule, "readiness[1].readyIf", "readiness[1].readyIf: "},
		"a rule's failedIf":            {valid + "readiness: [{kind: A, failedIf: '1 +'}]", false, diag.InvalidReadinessRule, "readiness[0].failedIf", "readiness[0].failedIf: "},
		"a wave's name":                {valid + "rollout: {waves: [{name: w}, {name: w}]}", false, diag.InvalidRollout, "rollout.waves[1].name", "rollout.waves[1].name: "},
		"a wave's selector":            {valid + "rollout: {waves: [{name: w, selector: {matchLabels: {a: b c}}}]}", false, diag.InvalidRollout, "rollout.waves[0].selector", "rollout.waves[0].selector: "},
		"an onDelete stage's syntax":   {valid + "onDelete: [{name: b, template: '{{ 1 + }}'}]", false, diag.ExpanderFailed, "onDelete[0]", `stage "b": line 1`},
		"an onDelete stage's name":     {valid + "onDelete: [{name: a, template: x}]", false, diag.InvalidStageName, "onDelete[0]", `stage "a": onDelete[0] has the same name as expanders[0]`},
		"onDelete with owners":         {valid + "onDelete: [{name: b, template: x}], ownerReferences: true", false, diag.InvalidOnDelete, "ownerReferences", "onDelete cannot be combined"},
		"a field in protectIf":         {valid + "protectIf: has(facade.spec.imgae)", false, diag.InvalidProtectIf, "protectIf", "protectIf: "},
		"a stage in protectIf":         {valid + "protectIf: size(stages.a) > 0", false, diag.InvalidProtectIf, "protectIf", "protectIf: it is evaluated before"},
		"no namespace to inherit":      {valid + "namespaceMode: inherit", true, diag.NoNamespace, "namespaceMode", "namespaceMode: "},
		"no namespace for the account": {valid + "serviceAccount: {name: a}", true, diag.NoNamespace, "serviceAccount.namespace", "serviceAccount.namespace: "},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			program, validation := compile(t, test.spec, test.clusterScoped)
			g.Expect(program).To(BeNil())
			g.Expect(validation.Diagnostics).To(HaveLen(1))
			g.Expect(validation.Diagnostics[0].Code).To(Equal(test.code))
			g.Expect(validation.Diagnostics[0].Path.String()).To(Equal(test.path))
			g.Expect(validation.Errors()).To(ConsistOf(HavePrefix(test.message)))
			g.Expect(validation.Retry).To(Equal(test.code == diag.ExpanderUnavailable))
		})
	}
}

func TestTheStatusOfEachStage(t *testing.T) {
	g := NewWithT(t)
	program, validation := compile(t, "expanders: [{name: a, type: crashing}, {name: b, template: x}, {name: c, type: down}]", false)
	g.Expect(program).To(BeNil())
	g.Expect(validation.Errors()).To(Equal([]string{`stage "a": the expander crashed: in Compile`, `stage "c": the server is down`}))
	g.Expect(validation.Stages).To(Equal(map[string]v1alpha1.StageValidation{
		"a": {ValidationStatus: v1alpha1.ValidationFailed, Reason: v1alpha1.ReasonValidationFailed, Message: "the expander crashed: in Compile"},
		"b": {ValidationStatus: v1alpha1.ValidationSuccess, Reason: "ValidationPassed"},
		"c": {ValidationStatus: v1alpha1.ValidationError, Reason: v1alpha1.ReasonValidationFailed, Message: "the server is down"},
	}))
}

func TestTheMismatchesOfAStageShareOneMessage(t *testing.T) {
	const message = "Jinja2Configuration composition-system/typos: " +
		"line 1, column 16: spec.imgae is not in the schema (did you mean spec.image?); " +
		"line 2, column 16: spec.imaeg is not in the schema (did you mean spec.image?)"
	for name, test := range map[string]struct {
		inputAPIGroup   string
		strict, lenient bool
	}{
		"its own schema":             {},
		"another's CRD":              {inputAPIGroup: "apps.example.com", lenient: true},
		"another's CRD, when strict": {inputAPIGroup: "apps.example.com", strict: true},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			spec := fmt.Sprintf("inputAPIGroup: %q, expanders: [{name: a, strict: %t, configref: {name: typos}}]", test.inputAPIGroup, test.strict)
			program, validation := compile(t, spec, false)
			g.Expect(validation.Diagnostics).To(HaveLen(2))
			g.Expect(program != nil).To(Equal(test.lenient))

			reported, other := validation.Errors(), validation.Warnings()
			status := v1alpha1.StageValidation{ValidationStatus: v1alpha1.ValidationFailed, Reason: v1alpha1.ReasonValidationFailed, Message: message}
			if test.lenient {
				reported, other = other, reported
				status.ValidationStatus = v1alpha1.ValidationSuccess
				status.Reason = v1alpha1.ReasonValidationWarning
			}
			g.Expect(reported).To(Equal([]string{`stage "a": ` + message}))
			g.Expect(other).To(BeEmpty())
			g.Expect(validation.Stages["a"]).To(Equal(status))
		})
	}
}

func TestAStageThatWaitsForTheDeletionIsToldOfOnDelete(t *testing.T) {
	g := NewWithT(t)
	program, _ := compile(t, "expanders: [{name: a, template: x, when: has(facade.metadata.deletionTimestamp)}]", false)
	g.Expect(program).NotTo(BeNil())
	g.Expect(program.UnknownNames()).To(ConsistOf(HaveField("Message", ContainSubstring("move the stage to onDelete"))))
}
