package kro

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

// An output that is absent must be so without a problem, since that would hold Ready back.
func TestAnOutputIsAbsentWhereKroLeavesTheFieldOut(t *testing.T) {
	const absent, excluded = "", `includeWhen: ["${schema.spec.flag}"]`
	resources := withResources(
		"{id: db, template: {apiVersion: example.com/v1, kind: Database, metadata: {name: db}}}",
		configMap("gone", "k: v", excluded),
		configMap("kept", "k: v", `includeWhen: ["${!schema.spec.flag}"]`),
		configMap("none", "", `forEach: [{i: "${[1]}"}], `+excluded),
		configMap("empty", "", `forEach: [{i: "${[]}"}]`),
		external("unread", "ConfigMap", "name: a", excluded),
	)
	const observed = `{apiVersion: example.com/v1, kind: Database, metadata: {name: db}, status: {host: h, max-age: 5, ports: [{number: 1}, {name: b}]}}`
	for text, want := range map[string]string{
		"${db.status.host}":                "h",
		"${db.status.user}":                absent,
		"${db.status.`max-age`}":           "5",
		"${db.status.max__dash__age + 1}":  "6",
		"${db.spec.size}":                  absent,
		"${db.status.ports[0].number}":     "1",
		"${db.status.ports[2].number}":     absent,
		"${db.status[schema.spec.name]}":   absent,
		"${db.status[schema.spec.note]}":   absent,
		"${db.status.?user.orValue('u')}":  "u",
		"${db.spec.?size.orValue(1)}":      absent,
		"${schema.spec.name}":              "web",
		"${schema.spec.note}":              absent,
		"${db.status.host}:${kept.data.k}": "h:v",
		"${db.status.user}@${db.kind}":     absent,

		"${gone.data.k}":                            absent,
		"${gone.metadata.name}":                     absent,
		"${gone.?data.?k.orValue('w')}":             absent,
		"${kept.data.k}":                            "v",
		"${unread.data.k}":                          absent,
		"${size(unread.data)}":                      absent,
		"${size(none)}":                             absent,
		"${size(empty)}":                            "0",
		"${empty[0].metadata.name}":                 absent,
		"${schema.spec.flag ? size(none) : -1}":     "-1",
		"${schema.spec.flag ? 'a' : gone.data.k}":   absent,
		"${has(db.status.user)}":                    "false",
		"${has(db.spec.size)}":                      absent,
		"${has(db.spec) && db.spec.size > 0}":       "false",
		"${db.spec.size > 0 && schema.spec.flag}":   "false",
		"${db.spec.size > 0 || schema.spec.flag}":   absent,
		"${db.spec.size > 0 || !schema.spec.flag}":  "true",
		"${[db.status.host, {'a': db.spec.size}]}":  absent,
		"${cel.bind(s, db.status, s.host + s.sub)}": absent,
		"${db.?status.optMap(s, s.user)}":           absent,

		"${db.status.ports.map(p, p.number)}":                      absent,
		"${db.status.ports.map(p, has(p.number), p.number)}":       "[1]",
		"${db.status.ports.exists(p, p.number == 1)}":              "true",
		"${db.status.ports.exists(p, p.number == 2)}":              absent,
		"${db.status.ports.all(p, p.number == 2)}":                 "false",
		"${db.status.ports.filter(p, has(p.name))[0].name}":        "b",
		"${db.status.ports.filter(p, has(p.other))[0].name}":       absent,
		"${db.status.ports.first().name.orValue('unnamed')}":       "unnamed",
		"${db.status.ports.map(gone, gone.?name.orValue('-'))[1]}": "b",
	} {
		t.Run(text, func(t *testing.T) {
			definition := strings.Replace(resources, "  resources:", "    status: {out: "+quote(text)+"}\n  resources:", 1)
			outputs := "{out: " + want + "}"
			if want == absent {
				outputs = "{}"
			}
			NewWithT(t).Expect(asYAML(renderCleanly(t, definition, app(""), observed).Outputs)).To(MatchYAML(outputs))
		})
	}
}
