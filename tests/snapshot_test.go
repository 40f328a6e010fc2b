package tests

import (
	"context"
	"sync"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/segue-project/segue/expanders"
)

var _ = Describe("A CRD that arrives between two renders of a stage", sandboxOnly, func() {
	It("is not taken for a random function", func() {
		// The witness becomes Ready once the controller knows the kind.
		s, other := newScenario(), newScenario()
		other.compose(stages(stage("only", s.expand(widget("witness")))) + s.expand("readiness: [{group: $NS.example.com, kind: Widget, readyIf: 'true'}]"))
		witness := other.facade("witness", "{}")
		Eventually(witness.field("status.conditions")).ShouldNot(BeNil())

		server := startGRPCServer()
		s.registerGRPC(server, "")
		s.compose(stages(grpcStage("only", "text")) + "readiness: [{group: $NS.example.com, kind: Widget, readyIf: 'true'}]")
		facade := s.child(facadeAPI, s.kind, "web")

		// A reconcile writes its status before the next one renders, so the renders see every message.
		var mu sync.Mutex
		var messages []string
		var renders atomic.Int32
		server.answer(func(context.Context, expanders.Config, expanders.Input) (expanders.Result, error) {
			defer GinkgoRecover()
			if renders.Add(1) == 2 {
				s.widgetCRD()
				witness.waitUntilReady()
			}
			mu.Lock()
			defer mu.Unlock()
			messages = append(messages, facade.ready().Message)
			return expanders.Result{Manifests: []byte(s.expand(widget("web")))}, nil
		})
		s.readyFacade("web", "{}")

		mu.Lock()
		defer mu.Unlock()
		Expect(len(messages)).To(BeNumerically(">", 2))
		Expect(messages).NotTo(ContainElement(ContainSubstring("random")))
	})
})
