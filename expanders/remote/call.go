package remote

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/limits"
)

const (
	// maxRequest is twice a render, because a request holds the objects of earlier stages both
	// as values and as stages.
	maxRequest = 2 * limits.RenderBytes
	// maxReply leaves room for the fields beside the render.
	maxReply = limits.RenderBytes + 64<<10
)

// call makes one gRPC call. caller names the facade that it is for, and may be empty.
func (e *expander) call(ctx context.Context, method, caller string, request, reply proto.Message) error {
	if proto.Size(request) > maxRequest {
		return &expanders.Error{Message: fmt.Sprintf("the limit of %d MiB a request to a gRPC expander is exceeded: pass on less from earlier stages", maxRequest>>20)}
	}
	ctx, cancel := context.WithTimeout(ctx, e.pool.timeout)
	defer cancel()
	server := e.pool.use(e.target)
	defer e.pool.release(server)

	ticket, err := server.gates[method].enter(ctx, caller)
	if err != nil {
		return e.gateError(err)
	}
	link, err := server.connect()
	if err != nil {
		return errors.Join(ticket.leave(abandoned), e.serverError("cannot be reached: %v", err))
	}
	err = link.Invoke(ctx, method, request, reply, grpc.MaxCallRecvMsgSize(maxReply))

	end := answered
	// The server knows the deadline too, and may end the call just before ctx expires here.
	if deadline, _ := ctx.Deadline(); !time.Now().Before(deadline) {
		end = timedOut
	} else if ctx.Err() != nil {
		end = abandoned
	}
	// After a timeout or Unavailable, the next call gets a new connection. That avoids gRPC's
	// reconnect backoff, and a peer that has vanished without closing this one.
	server.disconnect(link, end == timedOut || status.Code(err) == codes.Unavailable)
	switch refusal := ticket.leave(end); {
	case refusal != nil:
		return e.gateError(refusal)
	case end == abandoned:
		return context.Cause(ctx)
	case err != nil:
		return e.failed(status.Convert(err))
	}
	return nil
}

// gateError returns the error to report when a gate has rejected a call or the call has timed
// out.
func (e *expander) gateError(err error) error {
	if errors.Is(err, errNoAnswer) {
		return e.serverError("did not answer within the limit of %s a call", e.pool.timeout)
	}
	return fmt.Errorf("calling the expander at %s: %w", e.target.address, err)
}

// failed returns the error to report for a call that got no reply.
func (e *expander) failed(failure *status.Status) error {
	code, text := failure.Code(), failure.Message()
	switch {
	case code == codes.ResourceExhausted && tooLarge.MatchString(text):
		return e.tooLarge()
	case code == codes.Unimplemented:
		return e.serverError("does not implement the service expander_grpc.Expander: %s", text)
	case code == codes.Unavailable:
		return e.serverError("is unavailable: %s", e.cause(text))
	default:
		return e.serverError("failed with the gRPC code %s: %s", code, text)
	}
}

var (
	// tooLarge matches a reply over the client's size limit. The server's limit gives the same
	// code and wording, but another number.
	tooLarge = regexp.MustCompile(fmt.Sprintf(`larger than max.*\b%d\b`, maxReply))
	// certificateError matches an x509 error up to the current time, which would make each
	// message differ.
	certificateError = regexp.MustCompile(`x509: ([^:"\\]|:\S)*`)
	// hungUp matches the errors of a connection that the server closed. Which of them occurs
	// depends on timing.
	hungUp = regexp.MustCompile(`EOF|connection reset|broken pipe|closed network connection|remote error: tls|server preface|` +
		`transport is closing|connection is draining|connection closed|GOAWAY|goaway|write: |read: `)
	socket = regexp.MustCompile(`(\d+\.\d+\.\d+\.\d+|\[[0-9a-f:.]+\]):\d+`)
)

// cause returns a stable description of why a connection failed. gRPC gives the reason only as
// text, which includes the client's port, a resolver's address or the time.
func (e *expander) cause(text string) string {
	switch {
	case strings.Contains(text, "connection refused") && !strings.Contains(text, "lookup "):
		return "connection refused: check that it is running"
	case strings.Contains(text, "dial tcp: lookup "):
		return "its host name cannot be resolved: check its Service, or spec.endpoint"
	case certificateError.MatchString(text):
		return "its certificate is not accepted: " + strings.TrimSpace(certificateError.FindString(text))
	case strings.Contains(text, "does not look like a TLS handshake"):
		return "it does not speak TLS: enable that in the expander, or remove spec.tls"
	case hungUp.MatchString(text) && e.target.secure():
		return "it closed the connection: check that it is running, speaks TLS and accepts the client certificate"
	case hungUp.MatchString(text):
		return "it closed the connection: check that it is running and speaks gRPC, and set spec.tls if it expects TLS"
	default:
		return socket.ReplaceAllString(text, "...")
	}
}
