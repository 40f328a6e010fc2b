package tests

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"google.golang.org/grpc"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/api/expanderpb"
	"github.com/segue-project/segue/expanders"
)

// grpcAnswer is how a grpcServer evaluates.
type grpcAnswer func(context.Context, expanders.Config, expanders.Input) (expanders.Result, error)

// grpcServer is an expander on loopback, whose behaviour a spec changes. It
// refuses the template "invalid".
type grpcServer struct {
	address string
	options []grpc.ServerOption
	// shutDown is nil while the server is stopped.
	shutDown func()

	current                  atomic.Pointer[grpcAnswer]
	validations, evaluations atomic.Int32
}

func startGRPCServer() *grpcServer {
	GinkgoHelper()
	server := &grpcServer{address: "127.0.0.1:0"}
	server.answer(echoConfigMap)
	server.start()
	DeferCleanup(server.stop)
	return server
}

// start listens where the server last did. It does nothing if it runs already.
func (g *grpcServer) start() {
	GinkgoHelper()
	if g.shutDown != nil {
		return
	}
	listener, err := net.Listen("tcp", g.address)
	Expect(err).NotTo(HaveOccurred())
	g.address = listener.Addr().String()
	life, end := context.WithCancel(ctx)
	done, options := make(chan error, 1), append([]grpc.ServerOption{grpc.UnaryInterceptor(g.count)}, g.options...)
	go func() { done <- expanders.Serve(life, listener, g, options...) }()
	g.shutDown = func() {
		end()
		Expect(<-done).To(Succeed())
	}
}

func (g *grpcServer) stop() {
	if g.shutDown != nil {
		g.shutDown()
		g.shutDown = nil
	}
}

func (g *grpcServer) count(call context.Context, request any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
	if info.FullMethod == expanderpb.Expander_Validate_FullMethodName {
		g.validations.Add(1)
	} else {
		g.evaluations.Add(1)
	}
	return next(call, request)
}

func (g *grpcServer) answer(answer grpcAnswer) { g.current.Store(&answer) }

func (g *grpcServer) reply(result expanders.Result) {
	g.answer(func(context.Context, expanders.Config, expanders.Input) (expanders.Result, error) { return result, nil })
}

func (g *grpcServer) Compile(_ context.Context, config expanders.Config) (expanders.Program, error) {
	if config.Template == "invalid" {
		return nil, &expanders.Error{Line: 2, Message: "not a greeting"}
	}
	return grpcProgram{g, config}, nil
}

type grpcProgram struct {
	server *grpcServer
	config expanders.Config
}

func (p grpcProgram) Evaluate(call context.Context, input expanders.Input) (expanders.Result, error) {
	return (*p.server.current.Load())(call, p.config, input)
}

// echoConfigMap renders, under the facade's name, the configuration and spec.word.
func echoConfigMap(_ context.Context, config expanders.Config, input expanders.Input) (expanders.Result, error) {
	name, _, _ := unstructured.NestedString(input.Facade, "metadata", "name")
	word, _, _ := unstructured.NestedString(input.Facade, "spec", "word")
	text := configMap(name, fmt.Sprintf("config: %q", config.Template+string(config.Object)), fmt.Sprintf("word: %q", word))
	return expanders.Result{Manifests: []byte(text)}, nil
}

func hangUntilDeadline(call context.Context, _ expanders.Config, _ expanders.Input) (expanders.Result, error) {
	<-call.Done()
	return expanders.Result{}, call.Err()
}

// grpcStage writes a stage of the type that registerGRPC registers.
func grpcStage(name, template string) string {
	return fmt.Sprintf("- {name: %s, type: $NS, template: %q}\n", name, template)
}

// expanderVersion applies the one of a stage type, until the spec ends.
func (s *scenario) expanderVersion(stageType, fields string) object {
	GinkgoHelper()
	registration := s.apply(fmt.Sprintf("{apiVersion: %s, kind: ExpanderVersion, metadata: {name: composition-%s, namespace: composition-system}, spec: {%s}}",
		segueAPI, stageType, strings.TrimSuffix(fields, ", ")))
	DeferCleanup(func() { Expect(client.IgnoreNotFound(kube.Delete(ctx, registration.empty()))).To(Succeed()) })
	return registration
}

// registerGRPC makes a server the expander of the type $NS.
func (s *scenario) registerGRPC(server *grpcServer, fields string) object {
	GinkgoHelper()
	return s.expanderVersion("$NS", "type: grpc, endpoint: '"+server.address+"', "+fields)
}

// crowdOfFacades creates facades named from web-0 on, and sees them gone before
// the next spec counts requests.
func (s *scenario) crowdOfFacades(count int) {
	GinkgoHelper()
	for i := range count {
		s.facade(fmt.Sprint("web-", i), "{}")
	}
	DeferCleanup(func() {
		s.cleanUp()
		Eventually(object{segueAPI, "Composition", "", s.plural}.field("status.facades.total")).Should(Or(BeNil(), BeEquivalentTo(0)))
	})
}
