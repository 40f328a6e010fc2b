package expanders

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/lru"

	"github.com/segue-project/segue/api/expanderpb"
)

// service answers gRPC calls with an Expander.
type service struct {
	expanderpb.UnimplementedExpanderServer

	expander Expander
	// mu makes finding and adding an entry of programs one step.
	mu       sync.Mutex
	programs *lru.Cache
}

// programKey identifies a Config without holding its text.
type programKey struct {
	digest         [sha256.Size]byte
	resource       string
	object, strict bool
}

// compilation is a Config's Program, once a call has compiled it.
type compilation struct {
	// lock is a channel rather than a mutex, so that a cancelled call can stop waiting for it.
	lock    chan struct{}
	program Program
}

func (s *service) Validate(ctx context.Context, request *expanderpb.ValidateRequest) (*expanderpb.ValidateResult, error) {
	key := keyOf(request.GetConfig(), request.ConfigIsObject, request.GetResource(), request.GetStrict())
	reply := &expanderpb.ValidateResult{}
	if _, err := s.compile(ctx, key, request.GetConfig()); err != nil {
		reply.Status, reply.Error = failure(ctx, expanderpb.Status_VALIDATE_FAILED, err)
	}
	return reply, nil
}

func (s *service) Evaluate(ctx context.Context, request *expanderpb.EvaluateRequest) (*expanderpb.EvaluateResult, error) {
	var reply *expanderpb.EvaluateResult
	result, err := s.evaluate(ctx, request)
	if err == nil {
		reply, err = replyOf(result)
	}
	if err != nil {
		reply = &expanderpb.EvaluateResult{}
		reply.Status, reply.Error = failure(ctx, expanderpb.Status_EVALUATE_FAILED, err)
	}
	reply.Secrets = result.Secrets // a message may quote one too
	return reply, nil
}

func (s *service) evaluate(ctx context.Context, request *expanderpb.EvaluateRequest) (_ Result, err error) {
	defer recoverAs(&err)
	key := keyOf(request.GetConfig(), request.ConfigIsObject, request.GetResource(), request.GetStrict())
	program, err := s.compile(ctx, key, request.GetConfig())
	if err != nil {
		return Result{}, err
	}
	input := Input{Values: map[string]any{}, Stages: map[string]any{}}
	if err := errors.Join(
		decodeField("facade", request.GetFacade(), &input.Facade),
		decodeField("context", request.GetContext(), &input.Context),
		decodeField("value", request.GetValue(), &input.Values),
		decodeField("stages", request.GetStages(), &input.Stages),
		decodeField("variables", request.GetVariables(), &input.Variables),
	); err != nil {
		return Result{}, err
	}
	return program.Evaluate(ctx, input)
}

// compile returns the cached Program for a configuration, and compiles it on first use. Errors
// are not cached, because they may be transient.
func (s *service) compile(ctx context.Context, key programKey, text []byte) (_ Program, err error) {
	defer recoverAs(&err)
	s.mu.Lock()
	kept, _ := s.programs.Get(key)
	entry, found := kept.(*compilation)
	if !found {
		entry = &compilation{lock: make(chan struct{}, 1)}
		s.programs.Add(key, entry)
	}
	s.mu.Unlock()

	select {
	case entry.lock <- struct{}{}:
		defer func() { <-entry.lock }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if entry.program != nil {
		return entry.program, nil
	}
	config := Config{Resource: key.resource, Strict: key.strict}
	if key.object {
		config.Object = text
	} else {
		config.Template = string(text)
	}
	program, err := s.expander.Compile(ctx, config)
	if err == nil {
		entry.program = program
	}
	return program, err
}

func keyOf(config []byte, isObject *bool, resource string, strict bool) programKey {
	key := programKey{digest: sha256.Sum256(config), resource: resource, strict: strict}
	if isObject != nil {
		key.object = *isObject
		return key
	}
	// KCC Compositions does not say whether it sends a template or an object, so the text has
	// to show it.
	var object struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
	}
	key.object = json.Unmarshal(config, &object) == nil && object.APIVersion != "" && object.Kind != ""
	return key
}

// decodeField keeps integers as int64, which encoding/json would not.
func decodeField(name string, text []byte, into *map[string]any) error {
	if len(text) > 0 && json.Unmarshal(text, into) != nil {
		return fmt.Errorf("the request's %s is not a JSON object", name)
	}
	return nil
}

func replyOf(result Result) (_ *expanderpb.EvaluateResult, err error) {
	if result.Wait != "" {
		return &expanderpb.EvaluateResult{Status: expanderpb.Status_EVALUATE_WAIT, Error: errorOf(result.Wait)}, nil
	}
	reply := &expanderpb.EvaluateResult{Type: expanderpb.ResultType_MANIFESTS, Manifests: result.Manifests}
	if result.Values == nil {
		return reply, nil
	}
	if len(result.Manifests) == 0 {
		reply.Type = expanderpb.ResultType_VALUES
	}
	reply.Values, err = json.Marshal(result.Values)
	if err != nil {
		return nil, fmt.Errorf("the expander's values cannot be written as JSON: %w", err)
	}
	return reply, nil
}

// failure returns the status and message of the reply for an error. The status is the one
// given, or UNEXPECTED_ERROR if a retry may succeed.
func failure(ctx context.Context, status expanderpb.Status, err error) (expanderpb.Status, *expanderpb.Error) {
	if stageErr, ok := errors.AsType[*Error](err); ok && stageErr.Temporary || ctx.Err() != nil {
		status = expanderpb.Status_UNEXPECTED_ERROR
	}
	return status, errorOf(err.Error())
}

// errorOf replaces invalid UTF-8 in a message, because gRPC cannot send a reply that has any.
func errorOf(message string) *expanderpb.Error {
	return &expanderpb.Error{Message: strings.ToValidUTF8(message, "\uFFFD")}
}

// recoverAs turns a panic into a temporary error. The fix is a new version of the server,
// which no watch reports, so Segue has to retry.
func recoverAs(err *error) {
	if cause := recover(); cause != nil {
		slog.Error("The expander panicked", "cause", cause, "stack", string(debug.Stack()))
		*err = &Error{Message: fmt.Sprintf("panic: %v", cause), Temporary: true}
	}
}
