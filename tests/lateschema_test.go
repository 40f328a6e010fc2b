package tests

import (
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/segue-project/segue/tests/internal/proxy"
)

// A watch that begins just after a CRD has changed can be served by the old schema.
var _ = Describe("A watch that is a schema behind", sandboxOnly, func() {
	var s *scenario
	var behind atomic.Bool
	// showing has the facades' events show one text in place of another.
	showing := func(stored, shown string) {
		behind.Store(true)
		throughProxy(proxy.Rules{Event: func(watch proxy.Request) proxy.EventFault {
			if watch.Resource != s.plural || !behind.Load() {
				return proxy.EventFault{}
			}
			return proxy.EventFault{Rewrite: strings.NewReplacer(stored, shown).Replace}
		}})
	}
	BeforeEach(func() { s = newScenario() })

	It("does not refuse the next edit for a field that has gone", func() {
		with := func(fields string) string {
			return stages(stage("only", configMap("a"))) + "schema: {kind: $KIND, spec: {" + fields + "}}"
		}
		s.compose(with("size: integer"))
		facade := s.readyFacade("web", "size: 1")
		showing(`"size":1`, `"gone":true,"size":1`)
		facade.patch("metadata: {labels: {seen: again}}")
		settle()

		s.compose(with("size: integer, note: string"))
	})

	It("neither prunes nor settles for want of a new field", func() {
		s.compose(stages(stage("only", when("facade.spec.old or facade.spec.new", configMap("a", "new: is-{{ facade.spec.new }}")))) +
			"schema: {kind: $KIND, spec: {old: string, new: string}}")
		s.readyFacade("web", "old: set")
		showing(`"new":"set"`, `"new":""`)
		before := markAudit()

		s.facade("web", "new: set")
		Eventually(s.configMap("a").field("data.new")).Should(Equal("is-set"))
		Expect(s.deletions(before)).To(BeEmpty())

		By("finding out from the reply to its status, where nothing is pruned")
		s.readyFacade("web", "old: set")
		s.facade("web", "{old: set, new: set}")
		Eventually(s.configMap("a").field("data.new")).Should(Equal("is-set"))
	})
})
