package jinja2

import (
	"strings"
	"testing"

	"github.com/segue-project/segue/expanders"
)

const webAppSchema = `{"type": "object", "properties": {"spec": {"type": "object", "properties": {
	"image": {"type": "string"},
	"free": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
	"db": {"type": "object", "properties": {"host": {"type": "string"}, "values": {"type": "string"}}},
	"ports": {"type": "array", "items": {"type": "object", "properties": {"name": {"type": "string"}}}},
	"zones": {"type": "object", "additionalProperties": {"type": "object", "properties": {"weight": {"type": "integer"}}}}}}}}`

// mismatchesOf compiles a template in which S stands for facade.spec.
func mismatchesOf(t *testing.T, source, resource string) []string {
	t.Helper()
	config := expanders.Config{Template: strings.ReplaceAll(source, "S", "facade.spec"), Resource: resource, Schema: []byte(webAppSchema)}
	program, err := New().Compile(t.Context(), config)
	if err != nil {
		t.Fatalf("%s\ndoes not compile: %v", source, err)
	}
	var messages []string
	for _, mismatch := range program.(expanders.Describer).Describe().Mismatches {
		messages = append(messages, mismatch.Error())
	}
	return messages
}

func TestPrintedTyposAreMismatches(t *testing.T) {
	const image, name = "spec.imgae is not in the schema (did you mean spec.image?)", "(did you mean spec.ports[*].name?)"
	for source, want := range map[string]string{
		"a: b\nimage: {{ S.imgae }}":                                        "line 2, column 23: " + image,
		"{% set i = S.imgae %}\n{{ i }}{{ i.tag }}":                         "line 1, column 24: " + image,
		"{{ webapps['spec']['imgae'] }}":                                    image,
		"{{ S.imgae | default('nginx') }}":                                  image,
		"{{ S.imgae or 'nginx' }}":                                          image,
		"{{ x | default(S.imgae) }}":                                        image,
		"{{ S.get('imgae', 'nginx') }}":                                     image,
		"{{ S.imgae.split(':')[0] }}":                                       image,
		"{{ S.imgae.lower() }}":                                             image,
		"{{ S.imgae[:3] }}":                                                 image,
		"{{ '%s' % S.imgae }}":                                              image,
		"{{ '{}'.format(S.imgae) }}":                                        image,
		"{{ {'a': [S.imgae]} | tojson }}":                                   image,
		"{% if S.image %}{{ S.imgae }}{% endif %}":                          image,
		"{% set a = S.imgae ~ ':1' %}{% set b = a | trim %}{{ b }}":         image,
		"{% macro m(a, b) %}{{ b }}{% endmacro %}{{ m(S.x, S.imgae) }}":     image,
		"{% macro m(a, b) %}{{ a }}{% endmacro %}{{ m(b=S.x, a=S.imgae) }}": image,
		"{% do S.db.update(a=1) %}{{ S.imgae }}":                            image,
		"{{ facade.metadata.naem }}":                                        "(did you mean metadata.name?)",
		"{{ S.ports.name }}":                                                "(spec.ports is a list)",
		"{{ (S.db | default({})).hots }}":                                   "(did you mean spec.db.host?)",
		"{% for p in S.prots %}{{ p.a }}{{ p.b }}{% endfor %}":              "column 25: spec.prots is not in the schema (did you mean spec.ports?)",
		"{% for p in S.prots %}a{% endfor %}":                               "spec.prots is not",
		"{{ S.ports[0].naem }}":                                             name,
		"{% for p in S.ports | d([]) %}{{ p.naem }}{% endfor %}":            name,
		"{{ S.ports | select | map(attribute='naem') | join }}":             name,
		"{% for k, z in S.zones.items() %}{{ z.wieght }}{% endfor %}":       "(did you mean spec.zones[*].weight?)",
	} {
		if got := mismatchesOf(t, source, "webapps"); len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("%s\n got %q\nwant one mismatch with %q", source, got, want)
		}
	}
}

func TestOtherUsesAreNoMismatches(t *testing.T) {
	for _, source := range []string{
		"{{ S.image }}{{ S.free.a[0].b }}{{ facade.metadata.labels['a.b/c'] }}{{ facade.kind }}{{ context.a }}{{ values.b }}",
		"{{ S.x is defined }}{% if S.y %}a{% endif %}{{ 'a' if S.z == 1 }}{% set unused = S.w %}{{ S.v and 'a' }}",
		"{% if S.x is defined %}{{ S.x.y }}{% endif %}{{ S.y if 'y' in S }}{% if S.get('z') %}{{ S.z }}{% endif %}",
		"{% set x = S.x %}{% if x %}{{ x }}{% endif %}{% set y = S.y | trim %}{{ y if y }}",
		"{% macro m(a) %}{% if a is defined %}{{ a }}{% endif %}{% endmacro %}{{ m(S.x) }}",
		"{{ S.image.split(':')[0].upper() }}{{ S.keys() | list }}{{ S.db.items() | list }}{{ S.ports.index(1) }}{{ S.image[0] }}",
		"{{ S.db.values }}{{ S.db.values() | list }}{{ S.db.get('host') }}{{ S.db['items']() | list }}{% set get = S.get %}{{ get('a') }}",
		"{% for k in S.zones %}{{ k.upper() }}{{ S.zones[k].weight }}{% endfor %}{% for k, v in S.items() %}{{ v.a }}{% endfor %}",
		"{% for p in S.ports | default([{'x': 1}]) %}{{ p.x }}{% endfor %}{{ (S.db | default({'x': 1})).x }}",
		"{% for g in S.ports | groupby('name') %}{{ g.grouper }}{% endfor %}{{ S.ports | batch(2) | map(attribute='0.name') | join }}",
		"{% do webapps.spec.update({'x': 1}) %}{{ S.x }}",
		"{% for p in S.ports %}{% do p.setdefault('x', 1) %}{% endfor %}{{ S.ports[0].x }}",
		"{% for facade in [] %}{{ facade.x }}{% endfor %}",
	} {
		if got := mismatchesOf(t, source, "webapps"); got != nil {
			t.Errorf("%s\ngot %q", source, got)
		}
	}
	if got := mismatchesOf(t, "{{ values.db }}", "values"); got != nil {
		t.Errorf("a plural that is another variable: got %q", got)
	}
	if got := describeTemplate(t, "{{ facade.metadata.naem }}").Mismatches; got != nil {
		t.Errorf("without a schema: got %v", got)
	}
}

func TestStrict(t *testing.T) {
	for source, want := range map[string]string{
		"\n{{ facade.spec.tag }}":                          "line 2, column 16: facade.spec.tag is undefined",
		"{{ 'a' ~ nothing }}":                              "nothing is undefined",
		"{{ nothing | upper }}":                            "nothing is undefined",
		"{{ nothing | sort | join(',') }}":                 "nothing is undefined",
		"{{ '%s' % nothing }}":                             "nothing is undefined",
		"{{ '{}'.format(nothing) }}":                       "nothing is undefined",
		"{{ [nothing] }}":                                  "nothing is undefined",
		"{{ [] | first }}":                                 "for an empty sequence is undefined",
		"{{ facade.spec.ports | join(attribute='naem') }}": `the attribute "naem" is undefined`,

		"{{ nothing | default('a') | upper }}{{ nothing or '' }}{{ 'b' if nothing }}{{ ('c' if nothing) | trim }}": "A",
		"{% if nothing | length or nothing is defined %}a{% endif %}{% for x in nothing | sort %}{% endfor %}b":    "b",
	} {
		program, err := New().Compile(t.Context(), expanders.Config{Template: source, Strict: true})
		if err != nil {
			t.Fatal(err)
		}
		result, err := program.Evaluate(t.Context(), sampleInput())
		if err == nil && string(result.Manifests) != want || err != nil && (len(want) == 1 || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s\n got %q and the error %v\nwant %s", source, result.Manifests, err, want)
		}
		render(t, source, sampleInput()) // without strict, it renders
	}
}

func TestPassword(t *testing.T) {
	program := compile(t, "{% set password = password(8) %}{{ password }} {{ password }}")
	seen := map[string]bool{}
	for range 2 {
		result, err := program.Evaluate(t.Context(), sampleInput())
		if err != nil || len(result.Secrets) != 1 {
			t.Fatalf("got the secrets %q and the error %v", result.Secrets, err)
		}
		secret := result.Secrets[0]
		if len(secret) != 8 || seen[secret] || string(result.Manifests) != secret+" "+secret {
			t.Errorf("got %q with the secret %q", result.Manifests, secret)
		}
		seen[secret] = true
	}

	result, err := compile(t, "{{ password(length=20) }}{{ password(facade.spec.replicas) }}").Evaluate(t.Context(), sampleInput())
	if err == nil || !strings.Contains(err.Error(), "must be from 8 to 1024, not 3") || len(result.Secrets) != 1 || len(result.Secrets[0]) != 20 {
		t.Errorf("got the secrets %q and the error %v", result.Secrets, err)
	}
}
