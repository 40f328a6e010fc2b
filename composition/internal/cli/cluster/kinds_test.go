package cluster

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/composition/internal/kube"
)

func TestResolve(t *testing.T) {
	kind := func(group, name string, facade bool, aliases ...string) Kind {
		gvk := schema.GroupVersionKind{Group: group, Version: "v1", Kind: name}
		return Kind{Kind: kube.Kind{GroupVersionKind: gvk, Resource: strings.ToLower(name) + "s"}, Facade: facade, aliases: aliases}
	}
	kinds := Kinds{
		kind("", "Service", false, "svc"), kind("a.example.com", "Service", true), kind("a.example.com", "WebApp", true, "", "wa"),
		kind("a.example.com", "Cache", true), kind("b.example.com", "Cache", true),
	}
	for word, want := range map[string]string{
		"WebApp": "webapps.a.example.com", "WEBAPPS": "webapps.a.example.com", "wa": "webapps.a.example.com",
		"caches.b.example.com": "caches.b.example.com", "Cache.v1.a.example.com": "caches.a.example.com",
		"service": "services.a.example.com", "svc": "services",
	} {
		NewWithT(t).Expect(kinds.Resolve(word)).To(HaveField("FullName()", want), word)
	}
	for word, want := range map[string]string{
		"cache": "write one of caches.a.example.com, caches.b.example.com", "webapps.b.example.com": "has no kind", "": "has no kind",
	} {
		NewWithT(t).Expect(kinds.Resolve(word)).Error().To(MatchError(ContainSubstring(want)), word)
	}
}

func TestSplitTarget(t *testing.T) {
	for line, want := range map[string]string{"a/b": "a,b", "a b": "a,b", "a": "a,", "": "", "a/": "", "/b": "", "a/b/c": "", "a/b c": ""} {
		g := NewWithT(t)
		if kind, name, err := SplitTarget(strings.Fields(line)); want == "" {
			g.Expect(err).To(MatchError(ContainSubstring("KIND/NAME")), line)
		} else {
			g.Expect(kind+","+name, err).To(Equal(want))
		}
	}
}
