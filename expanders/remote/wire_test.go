package remote

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/limits"
)

// The servers here see bytes and not the generated code, so that a change to a
// name or a number in the protocol fails a test.

type rawCodec struct{}

func (rawCodec) Name() string                  { return "proto" }
func (rawCodec) Marshal(v any) ([]byte, error) { return []byte(*v.(*string)), nil }
func (rawCodec) Unmarshal(data []byte, v any) error {
	*v.(*string) = string(data)
	return nil
}

const validate, evaluate = "/expander_grpc.Expander/Validate", "/expander_grpc.Expander/Evaluate"

type handler func(ctx context.Context, method, request string) (string, error)

func succeed(context.Context, string, string) (string, error) { return "", nil }

func listen(t *testing.T, address string) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func serveOn(t *testing.T, listener net.Listener, handle handler, options ...grpc.ServerOption) string {
	server := grpc.NewServer(append(options, grpc.ForceServerCodec(rawCodec{}), grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		var request string
		if err := stream.RecvMsg(&request); err != nil {
			return err
		}
		method, _ := grpc.MethodFromServerStream(stream)
		reply, err := handle(stream.Context(), method, request)
		if err != nil {
			return err
		}
		return stream.SendMsg(&reply)
	}))...)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

func serve(t *testing.T, handle handler, options ...grpc.ServerOption) string {
	return serveOn(t, listen(t, "127.0.0.1:0"), handle, options...)
}

func newPool() *pool { return &pool{timeout: time.Minute, idle: time.Minute} }

func client(t *testing.T, p *pool, address string, security *TLS) expanders.Expander {
	t.Helper()
	expander, err := p.expander(address, security)
	if err != nil {
		t.Fatal(err)
	}
	return expander
}

func compile(t *testing.T, address string, config expanders.Config) expanders.Program {
	t.Helper()
	program, err := client(t, newPool(), address, nil).Compile(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	return program
}

// field encodes a field of bytes under its tag.
func field(tag, value string) string { return string(protowire.AppendString([]byte(tag), value)) }

func checkError(t *testing.T, err error, message string, temporary bool) {
	t.Helper()
	stageErr, ok := errors.AsType[*expanders.Error](err)
	if !ok || !strings.Contains(stageErr.Message, message) || stageErr.Temporary != temporary {
		t.Errorf("got %#v, want %q with Temporary %t", err, message, temporary)
	}
}

func TestRequests(t *testing.T) {
	for name, c := range map[string]struct {
		config             expanders.Config
		input              expanders.Input
		validate, evaluate string
	}{
		"a template, in the first stage": {
			config:   expanders.Config{Template: "a: b", Resource: "apps"},
			input:    expanders.Input{Facade: map[string]any{"n": int64(1<<53 + 1)}, Values: map[string]any{}, Stages: map[string]any{}},
			validate: "\x0a\x04a: b" + "\x30\x00",
			evaluate: "\x0a\x04a: b" + "\x1a\x16" + `{"n":9007199254740993}` + "\x22\x02{}" + "\x2a\x04apps" + "\x30\x00",
		},
		"an object, with every input": {
			config: expanders.Config{Object: []byte(`{"o":0}`), Resource: "apps", Strict: true},
			input: expanders.Input{
				Context: map[string]any{"c": "1"}, Facade: map[string]any{"f": "2"}, Values: map[string]any{"v": "3"}, Stages: map[string]any{"s": []any{}},
			},
			validate: field("\x0a", `{"o":0}`) + "\x30\x01\x38\x01",
			evaluate: field("\x0a", `{"o":0}`) + field("\x12", `{"c":"1"}`) + field("\x1a", `{"f":"2"}`) + field("\x22", `{"v":"3"}`) +
				field("\x2a", "apps") + "\x30\x01\x38\x01" + field("\x42", `{"s":[]}`),
		},
	} {
		t.Run(name, func(t *testing.T) {
			requests := make(chan string, 2)
			address := serve(t, func(_ context.Context, method, request string) (string, error) {
				requests <- method + " " + request
				return "\x18\x01", nil
			})
			if _, err := compile(t, address, c.config).Evaluate(t.Context(), c.input); err != nil {
				t.Fatal(err)
			}
			for _, want := range []string{validate + " " + c.validate, evaluate + " " + c.evaluate} {
				if got := <-requests; got != want {
					t.Errorf("got  %q\nwant %q", got, want)
				}
			}
		})
	}
}

func because(message string) string { return field("\x12", field("\x0a", message)) }

func TestValidateReplies(t *testing.T) {
	for name, c := range map[string]struct {
		reply, wantErr string
		temporary      bool
	}{
		"a failure":               {"\x08\x01" + because("line 3: bad"), "line 3: bad", false},
		"a failure with no error": {"\x08\x01", "VALIDATE_FAILED: it gave no reason", false},
		"a wait":                  {"\x08\x03", "EVALUATE_WAIT", true},
		"an unexpected error":     {"\x08\x04" + because("disk full"), "UNEXPECTED_ERROR: disk full", true},
		"an unknown status":       {"\x08\x09", "the status 9", true},
	} {
		t.Run(name, func(t *testing.T) {
			address := serve(t, func(context.Context, string, string) (string, error) { return c.reply, nil })
			_, err := client(t, newPool(), address, nil).Compile(t.Context(), expanders.Config{})
			checkError(t, err, c.wantErr, c.temporary)
		})
	}
}

func TestEvaluateReplies(t *testing.T) {
	const manifests, values = "\x18\x01", "\x18\x02"
	for name, c := range map[string]struct {
		reply     string
		want      expanders.Result
		wantErr   string
		temporary bool
	}{
		"manifests":                {reply: manifests + "\x22\x04a: b", want: expanders.Result{Manifests: []byte("a: b")}},
		"no manifests, on purpose": {reply: manifests},
		"an empty error":           {reply: "\x12\x00" + manifests},
		"values that keep their types": {
			reply: values + field("\x2a", `{"a":1000000,"b":[9007199254740993,0.5],"c":"007","d":"true","e":""}`),
			want: expanders.Result{Values: map[string]any{
				"a": int64(1000000), "b": []any{int64(1<<53 + 1), 0.5}, "c": "007", "d": "true", "e": "",
			}},
		},
		"both, and secrets": {
			reply: manifests + "\x22\x04a: b" + field("\x2a", `{"k":true}`) + field("\x32", "s3cret"),
			want:  expanders.Result{Manifests: []byte("a: b"), Values: map[string]any{"k": true}, Secrets: []string{"s3cret"}},
		},
		"a wait":               {reply: "\x08\x03" + because("no lease yet") + manifests, want: expanders.Result{Wait: "no lease yet", Poll: true}},
		"a wait with no error": {reply: "\x08\x03", want: expanders.Result{Wait: "waiting for the expander at ADDRESS", Poll: true}},

		"a failure":               {reply: "\x08\x02" + because("no such size") + manifests, wantErr: "no such size"},
		"a failure with no error": {reply: "\x08\x02", wantErr: "EVALUATE_FAILED: it gave no reason"},
		"a late validation":       {reply: "\x08\x01" + because("bad"), wantErr: "bad"},
		"an unexpected error":     {reply: "\x08\x04" + because("disk full"), wantErr: "UNEXPECTED_ERROR: disk full", temporary: true},
		"an unknown status":       {reply: "\x08\x07" + manifests, wantErr: "the status 7", temporary: true},
		"an empty reply":          {reply: "", wantErr: "result type UNKNOWN", temporary: true},
		"manifests of no type":    {reply: "\x22\x04a: b", wantErr: "result type UNKNOWN", temporary: true},
		"an unknown type":         {reply: "\x18\x05", wantErr: "result type 5", temporary: true},
		"a forgotten status":      {reply: because("oops") + manifests, wantErr: "SUCCESS with an error: oops", temporary: true},
		"no values":               {reply: values, wantErr: "not a JSON object", temporary: true},
		"values in a list":        {reply: values + field("\x2a", "[1]"), wantErr: "not a JSON object", temporary: true},
		"values cut short":        {reply: values + field("\x2a", `{"a":`), wantErr: "not a JSON object", temporary: true},
		"no protobuf":             {reply: "\xff\xff", wantErr: "the gRPC code Internal", temporary: true},
		"just too much":           {reply: manifests + field("\x22", strings.Repeat("#", limits.RenderBytes+1)), wantErr: "limit of 16 MiB", temporary: true},
		"far too much":            {reply: manifests + field("\x22", strings.Repeat("#", maxReply)), wantErr: "limit of 16 MiB", temporary: true},
	} {
		t.Run(name, func(t *testing.T) {
			address := serve(t, func(_ context.Context, method, _ string) (string, error) {
				if method == validate {
					return "", nil
				}
				return c.reply, nil
			})
			got, err := compile(t, address, expanders.Config{}).Evaluate(t.Context(), expanders.Input{})
			got.Wait = strings.ReplaceAll(got.Wait, address, "ADDRESS")
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
			if c.wantErr != "" {
				checkError(t, err, c.wantErr, c.temporary)
			} else if err != nil {
				t.Error(err)
			}
		})
	}
}

func TestRequestSize(t *testing.T) {
	program := compile(t, serve(t, succeed), expanders.Config{})
	_, err := program.Evaluate(t.Context(), expanders.Input{Values: map[string]any{"big": strings.Repeat("x", maxRequest)}})
	checkError(t, err, "limit of 32 MiB a request", false)

	// The server's own limit, gRPC's default, is not taken for ours.
	_, err = program.Evaluate(t.Context(), expanders.Input{Values: map[string]any{"big": strings.Repeat("x", 5<<20)}})
	checkError(t, err, "ResourceExhausted", true)
}
