package fetch

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"
)

// largeIndex writes an index as helm repo index does, with this many versions of each of 100 charts.
func largeIndex(versions int) []byte {
	text := bytes.NewBufferString("apiVersion: v1\nentries:\n")
	for chart := range 100 {
		fmt.Fprintf(text, "  chart-%d:\n", chart)
		for version := range versions {
			fmt.Fprintf(text, "  - annotations:\n      notes: |\n        chart-7:\n        - version: 0\n\n    keywords:\n%s    urls:\n    - chart-%d.tgz\n    version: 1.%d.0\n",
				strings.Repeat("    - some keyword\n", 50), chart, version)
		}
	}
	text.WriteString("generated: today\n")
	return text.Bytes()
}

func TestALargeIndexIsReadAsASmallOneIs(t *testing.T) {
	block := largeIndex(12)
	asJSON, _ := yaml.YAMLToJSON(block)
	for name, text := range map[string][]byte{
		"as Helm writes it":    block,
		"with CRLF":            bytes.ReplaceAll(block, []byte("\n"), []byte("\r\n")),
		"with quoted keys":     bytes.ReplaceAll(block, []byte("\n  chart-7:"), []byte("\n# a comment\n  \"chart-7\":")),
		"with a document mark": append([]byte("---\n"), block...),
		"as JSON":              append(asJSON, bytes.Repeat([]byte(" "), parsedAtOnce)...),
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(len(text)).To(BeNumerically(">", parsedAtOnce))
			entries, err := entriesOf(text, "chart-7")
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(entries).To(HaveLen(12))
			g.Expect(entries[11]).To(Equal(indexEntry{Version: "1.11.0", URLs: []string{"chart-7.tgz"}}))
			_, err = entriesOf(text, "chart")
			g.Expect(err).To(MatchError(errNoSuchChart))
		})
	}
}

// BenchmarkIndex reads one chart from an index of over 30 MiB.
func BenchmarkIndex(b *testing.B) {
	text := largeIndex(300)
	b.SetBytes(int64(len(text)))
	b.ReportAllocs()
	for b.Loop() {
		if entries, err := entriesOf(text, "chart-99"); len(entries) != 300 {
			b.Fatal(len(entries), err)
		}
	}
}
