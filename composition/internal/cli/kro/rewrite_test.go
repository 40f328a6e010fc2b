package kro

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"
)

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

func TestTranslateText(t *testing.T) {
	definition := withResources(configMap("web", "", ""), configMap("json", "", ""), external("login", "Secret", "name: login", ""))
	for text, want := range map[string]string{
		"${schema.spec.name}-${ web.data.k }":                "${facade.spec.name}-${stages.web[0].data.k}",
		"schema.spec.name ${'schema.web' + web.data.web}":    "schema.spec.name ${'schema.web' + stages.web[0].data.web}",
		"${'žluť😀' +\n  schema.spec.name}":                   "${'žluť😀' +\n  facade.spec.name}",
		"${[web].map(web, web.data) + [web]}":                "${[stages.web[0]].map(web, web.data) + [stages.web[0]]}",
		"${cel.bind(schema, schema.spec, schema.name)}":      "${cel.bind(schema, facade.spec, schema.name)}",
		"${{'a': web}.all(facade, apps, facade == schema)}":  "${{'a': stages.web[0]}.all(facade_, apps_, facade_ == facade)}",
		"${[1].map(item, [2].map(item_, item + item_))}":     "${[1].map(item_, [2].map(item__, item_ + item__))}",
		"${json.marshal(json.data)}":                         "${json.marshal(stages.json[0].data)}",
		"${type(web.data[schema.spec.name]) == string}":      "${type(stages.web[0].data[facade.spec.name]) == string}",
		"${web.spec.max__dash__age}":                         "${stages.web[0].spec.`max-age`}",
		"${schema.spec.ratio}":                               "${facade.spec.ratio}",
		"${schema.spec.ratio/2.0}":                           "${double(facade.spec.ratio)/2.0}",
		"${has(schema.spec.ratio)}":                          "${has(facade.spec.ratio)}",
		"${web.metadata.creationTimestamp.getFullYear()}":    "${timestamp(stages.web[0].metadata.creationTimestamp).getFullYear()}",
		"${string(login.data['a.b'])}${has(login.data.key)}": "${string(base64.decode(values.login.object.data['a.b']))}${has(values.login.object.data.key)}",
	} {
		d := readDefinition(documentsOf(t, "rgd.yaml", definition)[0])
		d.instance = instanceSchema(d.schema())
		g := NewWithT(t)
		g.Expect(d.translateText(at("spec"), text, scope{})).To(Equal(want))
		g.Expect(d.problems).To(BeEmpty())
	}
}

func TestStringsRenderAsInKro(t *testing.T) {
	const observed = "{apiVersion: v1, kind: Secret, metadata: {name: login, labels: {a: b}}, data: {web: YW5u}}"
	for text, want := range map[string]string{
		"$${schema.spec.name}":               "$web",
		"$$${schema.spec.name}$":             "$$web$",
		"$${ is open":                        "$${ is open",
		`${"${"}HOME}`:                       "${HOME}",
		"no":                                 "no",
		"0755":                               "0755",
		"1:30":                               "1:30",
		"2001-01-01":                         "2001-01-01",
		"":                                   "",
		"  indented\n\ttab \nend\n\n":        "  indented\n\ttab \nend\n\n",
		"a\n\tb\n\n":                         "a\n\tb\n\n",
		"\n# 😀\n":                            "\n# 😀\n",
		"${string(schema.spec.ratio / 4.0)}": "0.5",

		"${string(login.data.web)}":                    "ann",
		"${string(login.data[schema.spec.name])}":      "ann",
		"${string(login.?data.?web.orValue(b''))}":     "ann",
		"${base64.encode(login.data.web)}":             "YW5u",
		"${logins.map(l, string(l.data.web)).join()}":  "ann",
		"${string(json.unmarshal('{\"a\": true}').a)}": "true",
	} {
		t.Run(text, func(t *testing.T) {
			definition := withResources(
				external("login", "Secret", "name: login", ""),
				external("logins", "Secret", "namespace: default, selector: {matchLabels: {a: b}}", ""),
				configMap("a", "k: "+quote(text), ""))
			NewWithT(t).Expect(dataOf(renderCleanly(t, definition, app(""), observed))).To(MatchYAML("{a: {k: " + quote(want) + "}}"))
		})
	}
}

func TestQuoteDefault(t *testing.T) {
	for declaration, want := range map[string]string{
		"string | required=true default=two words":    `string | required=true default="two words"`,
		"string | default=one":                        "",
		"string | default=one required=true":          "",
		`string | default="two words"`:                "",
		`string | description="the default=is empty"`: "",
		"integer | default=1 2":                       "",
	} {
		d := &definition{}
		got := d.quoteDefault(at("spec"), declaration)
		if want == "" {
			want = declaration
		}
		NewWithT(t).Expect(got).To(Equal(want))
	}
}
