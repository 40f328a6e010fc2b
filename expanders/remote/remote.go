// Package remote is the expander that calls a gRPC server.
//
// Its invariants:
//   - Only a complete, explicit reply counts as "no objects", since that prunes.
//   - Every call has a deadline and a size limit.
//   - A server that hangs blocks few callers, and not for long.
//   - The same failure gives the same message each time.
//
// All the expanders of a process share one connection to a server, which is
// closed when it has been idle for a while.
package remote

import (
	"context"
	"fmt"
	"net"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/segue-project/segue/api/expanderpb"
	"github.com/segue-project/segue/expanders"
)

// New returns the expander at an address of the form host:port. With a nil TLS it
// speaks plain text. It does not connect until it is used.
func New(address string, security *TLS) (expanders.Expander, error) {
	return shared.expander(address, security)
}

type expander struct {
	pool   *pool
	target target
}

func (p *pool) expander(address string, security *TLS) (expanders.Expander, error) {
	host, port, err := net.SplitHostPort(address)
	if number, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || host == "" || number == 0 {
		return nil, fmt.Errorf("the address %q is not a host and a port, such as expander.example.com:8443", address)
	}
	target, err := newTarget(address, security)
	if err != nil {
		return nil, err
	}
	return &expander{pool: p, target: target}, nil
}

// Compile implements expanders.Expander.
func (e *expander) Compile(ctx context.Context, config expanders.Config) (expanders.Program, error) {
	p := &program{expander: e, config: config.Object, isObject: config.Object != nil, resource: config.Resource, strict: config.Strict}
	if !p.isObject {
		p.config = []byte(config.Template)
	}
	request := &expanderpb.ValidateRequest{Config: p.config, ConfigIsObject: &p.isObject, Strict: p.strict}
	reply := &expanderpb.ValidateResult{}
	if err := e.call(ctx, expanderpb.Expander_Validate_FullMethodName, "", request, reply); err != nil {
		return nil, err
	}
	if reply.GetStatus() != expanderpb.Status_SUCCESS {
		return nil, e.statusError(reply.GetStatus(), reply.GetError().GetMessage())
	}
	return p, nil
}

// program is a configuration that the server has found valid.
type program struct {
	*expander

	config           []byte
	resource         string
	isObject, strict bool
}

// Evaluate implements expanders.Program.
func (p *program) Evaluate(ctx context.Context, input expanders.Input) (expanders.Result, error) {
	request := &expanderpb.EvaluateRequest{
		Config: p.config, ConfigIsObject: &p.isObject, Strict: p.strict, Resource: p.resource,
		Facade: []byte("{}"), Value: []byte("{}"),
	}
	for field, value := range map[*[]byte]map[string]any{
		&request.Facade: input.Facade, &request.Context: input.Context, &request.Value: input.Values, &request.Stages: input.Stages,
		&request.Variables: input.Variables,
	} {
		if len(value) == 0 {
			continue
		}
		var err error
		*field, err = json.Marshal(value)
		if err != nil {
			return expanders.Result{}, fmt.Errorf("the input cannot be written as JSON: %w", err)
		}
	}
	facade := unstructured.Unstructured{Object: input.Facade}
	caller := p.resource + "/" + facade.GetNamespace() + "/" + facade.GetName()
	reply := &expanderpb.EvaluateResult{}
	if err := p.call(ctx, expanderpb.Expander_Evaluate_FullMethodName, caller, request, reply); err != nil {
		return expanders.Result{}, err
	}
	result, err := p.result(reply)
	result.Secrets = reply.GetSecrets() // a message may quote one too
	return result, err
}
