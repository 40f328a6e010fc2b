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
	// maxRequest allows for earlier stages' objects twice, as values and as stages.
	maxRequest = 2 * limits.RenderBytes
	// maxReply leaves room for the fields beside the render.
	maxReply = limits.RenderBytes + 64<<10
)

// call makes one call, on behalf of a facade if caller names one.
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
		return e.turnedAway(err)
	}
	link, err := server.connect()
	if err != nil {
		return errors.Join(ticket.leave(abandoned), e.fault("cannot be reached: %v", err))
	}
	err = link.Invoke(ctx, method, request, reply, grpc.MaxCallRecvMsgSize(maxReply))

	end := answered
	// The server has the deadline too, and may be the first to act on it.
	if deadline, _ := ctx.Deadline(); !time.Now().Before(deadline) {
		end = timedOut
	} else if ctx.Err() != nil {
		end = abandoned
	}
	// A new connection spares the next call both gRPC's reconnect backoff and a
	// peer that has vanished without closing this one.
	server.disconnect(link, end == timedOut || status.Code(err) == codes.Unavailable)
	switch refusal := ticket.leave(end); {
	case refusal != nil:
		return e.turnedAway(refusal)
	case end == abandoned:
		return ctx.Err()
	case err != nil:
		return e.failed(status.Convert(err))
	}
	return nil
}

// turnedAway words an error of a gate.
func (e *expander) turnedAway(err error) error {
	if errors.Is(err, errSilent) {
		return e.fault("did not answer within the limit of %s a call", e.pool.timeout)
	}
	return fmt.Errorf("calling the expander at %s: %w", e.target.address, err)
}

// failed words a call that brought no reply.
func (e *expander) failed(failure *status.Status) error {
	code, text := failure.Code(), failure.Message()
	switch {
	case code == codes.ResourceExhausted && tooLarge.MatchString(text):
		return e.tooLarge()
	case code == codes.Unimplemented:
		return e.fault("does not implement the service expander_grpc.Expander: %s", text)
	case code == codes.Unavailable:
		return e.fault("is unavailable: %s", e.cause(text))
	default:
		return e.fault("failed with the gRPC code %s: %s", code, text)
	}
}

var (
	// tooLarge tells our limit from the server's, which has the same code and words.
	tooLarge = regexp.MustCompile(fmt.Sprintf(`larger than max.*\b%d\b`, maxReply))
	// certificateFault stops before the time that an expiry's message ends with.
	certificateFault = regexp.MustCompile(`x509: ([^:"\\]|:\S)*`)
	// hungUp matches the many ways in which one refusal shows, by what comes first.
	hungUp = regexp.MustCompile(`EOF|connection reset|broken pipe|closed network connection|remote error: tls|server preface|` +
		`transport is closing|connection is draining|connection closed|GOAWAY|goaway|write: |read: `)
	socket = regexp.MustCompile(`(\d+\.\d+\.\d+\.\d+|\[[0-9a-f:.]+\]):\d+`)
)

// cause says why a connection failed. gRPC gives that only as text, with the
// client's port, a resolver's address or the time in it.
func (e *expander) cause(text string) string {
	switch {
	case strings.Contains(text, "connection refused") && !strings.Contains(text, "lookup "):
		return "connection refused: check that it is running"
	case strings.Contains(text, "dial tcp: lookup "):
		return "its host name cannot be resolved: check its Service, or spec.endpoint"
	case certificateFault.MatchString(text):
		return "its certificate is not accepted: " + strings.TrimSpace(certificateFault.FindString(text))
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
