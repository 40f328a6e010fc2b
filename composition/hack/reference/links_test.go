package main

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestLinks(t *testing.T) {
	forEachPage(t, func(t *testing.T, p page) {
		for _, link := range p.links {
			if err := p.follow(link); err != nil {
				t.Errorf("%s links to %s: %v", p.path, link, err)
			}
		}
	})
}

// follow says why a relative link leads nowhere.
func (p page) follow(link string) error {
	address, err := url.Parse(link)
	if err != nil || address.IsAbs() {
		return err
	}
	if address.Path != "" {
		path := filepath.Join(filepath.Dir(p.path), address.Path)
		if _, err := os.Stat(path); err != nil || filepath.Ext(path) != ".md" {
			return err
		}
		if p, err = readPage(path); err != nil {
			return err
		}
	}
	if address.Fragment != "" && !p.anchors[address.Fragment] {
		return fmt.Errorf("%s has no such heading", p.path)
	}
	return nil
}

func TestBrokenLinksAreFound(t *testing.T) {
	t.Chdir(repository)
	for link, works := range map[string]bool{
		"#apply-once": true, "#apply-once-1": true, "reference/composition.md#one-reconcile": true, "../samples": true, "https://example.com/absent": true,
		"#apply-once-2": false, "#comment": false, "reference/composition.md#no-pass": false, "absent.md": false, "../absent": false,
	} {
		p := parsePage("docs/new.md", fmt.Appendf(nil, "# `apply`: once\n## Apply once\n```sh\n# comment\n```\n| A |\n|---|\n| [a\tb](%s) |\n", link))
		NewWithT(t).Expect(p.links).To(ConsistOf(link))
		NewWithT(t).Expect(p.follow(link) == nil).To(Equal(works), link)
	}
}

func TestTheManualHasEveryReason(t *testing.T) {
	t.Chdir(repository)
	g := NewWithT(t)
	constants, err := readConstants("api/v1alpha1")
	g.Expect(err).NotTo(HaveOccurred())
	text, err := os.ReadFile("docs/reference/reasons.md")
	g.Expect(err).NotTo(HaveOccurred())

	var reasons []string
	for _, c := range constants {
		// A rollout's phase is the reason of the condition RolledOut.
		if !strings.HasPrefix(c.name, "Reason") && c.kind != "RolloutPhase" {
			continue
		}
		reasons = append(reasons, c.value)
		if !strings.Contains(string(text), "\n| "+code(c.value)+" |") {
			t.Errorf("docs/reference/reasons.md has no row for %s", c.value)
		}
	}
	g.Expect(reasons).To(ContainElements("Forbidden", "BreakingChange", "BuiltIn", "Halted"))
}
