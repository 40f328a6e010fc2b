package redact

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestWhatAMessageQuotesOfAChildIsHiddenUnlessItIsInTheOpen(t *testing.T) {
	const old = "0ld-Tr0ub4dor&3x"
	for name, test := range map[string]struct {
		live, open    any
		message, want string
	}{
		"a whole string":          {old, nil, "- " + old + " is wrong", "- [redacted] is wrong"},
		"an open string":          {"platinum", "platinum", "keep platinum", "keep platinum"},
		"a part of an open one":   {"orders", "ConfigMap shop/orders", "keep orders", "keep orders"},
		"the redacted part":       {"db://app:a:b@c!d@host", "db://app:[redacted]@host", "is a:b@c!d in db://app:a:b@c!d@host", "is [redacted] in db://app:[redacted]@host"},
		"a word, with no pattern": {"db://app:hunter22@host", nil, "password hunter22 is wrong", "password [redacted] is wrong"},
		"escaped in JSON":         {"line <1>\nline 2", nil, `{"v":"line \u003c1\u003e\nline 2"}`, `{"v":"[redacted]"}`},
		"cut short":               {old, nil, "got " + old[:13] + "...", "got [redacted]..."},
		"split by a diff":         {old, nil, `- "0ld-Tr", "0ub4dor&3x"`, `- "[redacted]", "[redacted]"`},
		"decoded":                 {"aHVudGVyMjI=", nil, "got hunter22", "got [redacted]"},
		"encoded":                 {"hunter22", nil, "got aHVudGVyMjI=", "got [redacted]"},
		"a number":                {int64(4711081542), nil, "pin 4711081542", "pin [redacted]"},
		"a key":                   {fields{"hunter22": "x", "containers": "y"}, nil, "containers has hunter22", "containers has [redacted]"},
		"the manifest's digest":   {old, nil, "digest 01234567-0123456789abcdef0123456789abcdef", "digest [redacted]"},
	} {
		secrets := &Secrets{}
		secrets.LearnQuoted(test.message, []any{fields{"v": test.live}}, []any{test.open})
		NewWithT(t).Expect(secrets.Hide(test.message)).To(Equal(test.want), name)
	}
}

func TestWhatWasHiddenStaysHidden(t *testing.T) {
	for name, test := range map[string]struct{ earlier, message, want string }{
		"between words":    {"try 1: the password [redacted] is wrong", "try 2: the password open sesame is wrong", "try 2: the password [redacted] is wrong"},
		"at the end":       {"wrong password [redacted]", "wrong password hunter22", "wrong password [redacted]"},
		"another sentence": {"wrong password [redacted]", "wrong password or user name", "wrong password or user name"},
		"another message":  {"wrong password [redacted]", "starting", "starting"},
		"nothing hidden":   {"stopping", "starting", "starting"},
	} {
		secrets := &Secrets{}
		secrets.LearnHiddenBefore(test.message, test.earlier)
		NewWithT(t).Expect(secrets.Hide(test.message)).To(Equal(test.want), name)
	}
}

func TestAnOutgoingValueIsRecalledForMessagesOnly(t *testing.T) {
	g := NewWithT(t)
	secret := func(value string, metadata fields) fields {
		return fields{"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": fields{"k": value}}
	}
	var memory Memory
	for _, value := range []string{"hunter22-old", "hunter22"} {
		secrets := Recall(memory)
		secrets.Learn(secret(value, fields{"uid": "1"}))
		secrets.Learn(secret("only-rendered", nil))
		memory = secrets.Memory()
	}
	g.Expect(memory).To(Equal(Memory{"hunter22", "hunter22-old"}))
	g.Expect(Recall(memory).Hide("not hunter22-old but hunter22")).To(Equal("not [redacted] but [redacted]"))
	g.Expect(Recall(memory).Text("hunter22")).To(Equal("hunter22"))
}

func TestTheCounterpartOfASecretsValue(t *testing.T) {
	env := func(name, value string) any { return fields{"name": name, "value": value} }
	for name, test := range map[string]struct {
		rendered, live any
		want           []string
	}{
		"within a string":  {"db://present@host", "db://outgoing@host", []string{"outgoing"}},
		"a changed string": {"second present", "first: outgoing", []string{"outgoing", "first: outgoing"}},
		"a moved item":     {[]any{env("b", "present")}, []any{env("a", "harmless"), env("b", "outgoing")}, []string{"outgoing"}},
		"no Secret's":      {"version-2", "version-1", nil},
	} {
		secrets := &Secrets{}
		secrets.Add("present")
		NewWithT(t).Expect(secrets.counterparts(test.rendered, test.live)).To(Equal(test.want), name)
	}
}
