package tests

import (
	"net/http"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/segue-project/segue/tests/internal/proxy"
)

var _ = Describe("A Composition that the controller may not write", sandboxOnly, func() {
	It("has the server's words in an event, and becomes Ready once the write is allowed", func() {
		s := newScenario()
		var allowed atomic.Bool
		throughProxy(proxy.Rules{Request: func(r proxy.Request) proxy.Fault {
			if r.Writes() && r.Resource == "compositions" && !allowed.Load() {
				return proxy.Fault{Status: http.StatusForbidden}
			}
			return proxy.Fault{}
		}})
		composition := s.submit(stages(stage("only")))
		Eventually(composition.events()).Should(ContainElement(ContainSubstring("refused by the proxy")))
		allowed.Store(true)
		composition.waitUntilReady()
	})
})
