package fault

import (
	"fmt"
	"strings"
)

const getterTemplate = `valuesFrom:
- name: source
  resourceRef: {kind: %s, nameSuffix: -source}
  fieldRef: [{path: .data.value, as: value}, {path: .data.extra, as: extra}]
`

// expanders writes the model as a Composition's spec.expanders.
func (c composition) expanders() []any {
	expanders := make([]any, len(c))
	source := configMaps
	if c.readsSecret() {
		source = secrets
	}
	for i, stage := range c {
		expander := map[string]any{"name": stage.name, "type": "getter", "template": fmt.Sprintf(getterTemplate, source.kind)}
		if !stage.getter {
			expander = map[string]any{"name": stage.name, "type": "jinja2", "template": c.template(i)}
		}
		if stage.dependsOn != nil {
			expander["dependsOn"] = stage.dependsOn
		}
		if stage.onChange {
			expander["gate"] = "OnChange"
		}
		expanders[i] = expander
	}
	return expanders
}

func (c composition) template(index int) string {
	extra, value := "true", "{{ values.source.value }}"
	if c.readsSecret() {
		extra, value = inBase64(extra), "{{ values.source.value | b64decode }} "+value
	}
	var template strings.Builder
	template.WriteString("# " + c[index].name + "\n")
	for _, slot := range c.slotsOf(index) {
		condition, text := "true", fmt.Sprint("v", slot.version)
		switch slot.when {
		case facadeInput:
			condition = fmt.Sprintf("%q in facade.spec['with']", slot.name)
		case sourceInput:
			condition = fmt.Sprintf("values.source.extra == %q", extra)
		case noInput, stageInput:
		}
		switch slot.reads {
		case facadeInput:
			text += " facade {{ facade.spec.value }}"
		case sourceInput:
			text += " source " + value
		case stageInput:
			text += fmt.Sprintf(" after {{ stages['%s'] | length }}", c[c.lastAncestor(index)].name)
		case noInput:
		}
		k := slot.key("{{ facade.metadata.name }}")
		fmt.Fprintf(&template, `{%% if %s %%}
---
apiVersion: %s
kind: %s
metadata:
  name: "%s"
%s:
  owner: "{{ facade.metadata.uid }}"
  stage: %s
  text: "%s"
{%% endif %%}
`, condition, k.resource.GroupVersion(), k.resource.kind, k.name, k.resource.content(), c[index].name, text)
	}
	return template.String()
}
