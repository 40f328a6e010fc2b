package remote

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/testutil/testcert"
)

func try(ctx context.Context, expander expanders.Expander) error {
	_, err := expander.Compile(ctx, expanders.Config{})
	return err
}

func TestNewRefusesBadSettings(t *testing.T) {
	one, other := testcert.New(time.Hour), testcert.New(time.Hour)
	for name, c := range map[string]struct {
		address  string
		security *TLS
		want     string
	}{
		"no port":         {"example.com", nil, "not a host and a port"},
		"no host":         {":8443", nil, "not a host and a port"},
		"a port too high": {"example.com:70000", nil, "not a host and a port"},
		"a URL":           {"https://example.com:8443", nil, "not a host and a port"},
		"a bad CA":        {"example.com:1", &TLS{CA: []byte("text")}, "no certificate in PEM"},
		"an empty CA":     {"example.com:1", &TLS{CA: []byte{}}, "no certificate in PEM"},
		"no key":          {"example.com:1", &TLS{Certificate: one.Certificate}, "its key cannot be used"},
		"another's key":   {"example.com:1", &TLS{Certificate: one.Certificate, Key: other.Key}, "does not match"},
	} {
		if _, err := New(c.address, c.security); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestConnectionErrorsHaveStableMessages(t *testing.T) {
	server, caller, stranger, expired := testcert.New(time.Hour), testcert.New(time.Hour), testcert.New(time.Hour), testcert.New(-time.Hour)
	mutual := serve(t, succeed, grpc.Creds(credentials.NewTLS(server.Server(caller))))
	web := httptest.NewServer(http.NotFoundHandler())
	defer web.Close()
	other := serve(t, func(context.Context, string, string) (string, error) {
		return "", status.Error(codes.Unimplemented, "unknown service")
	})
	plain, old := serve(t, succeed), serve(t, succeed, grpc.Creds(credentials.NewTLS(expired.Server())))
	dead := listen(t, "127.0.0.1:0")
	_ = dead.Close()

	for name, c := range map[string]struct {
		address  string
		security *TLS
		want     string
	}{
		"mutual TLS":            {mutual, &TLS{CA: server.Certificate, Certificate: caller.Certificate, Key: caller.Key}, ""},
		"by a server name":      {mutual, &TLS{CA: server.Certificate, Certificate: caller.Certificate, Key: caller.Key, ServerName: testcert.Name}, ""},
		"nothing listens":       {dead.Addr().String(), nil, "connection refused"},
		"a web server":          {web.Listener.Addr().String(), nil, "speaks gRPC"},
		"another service":       {other, nil, "does not implement the service"},
		"plain text to TLS":     {mutual, nil, "set spec.tls"},
		"TLS to plain text":     {plain, &TLS{}, "TLS"},
		"an unknown authority":  {mutual, &TLS{}, "signed by unknown authority"},
		"another name":          {mutual, &TLS{CA: server.Certificate, ServerName: "other.example.com"}, "not other.example.com"},
		"an expired server":     {old, &TLS{CA: expired.Certificate}, "has expired"},
		"no client certificate": {mutual, &TLS{CA: server.Certificate}, "accepts the client certificate"},
		"a stranger's":          {mutual, &TLS{CA: server.Certificate, Certificate: stranger.Certificate, Key: stranger.Key}, "accepts the client certificate"},
	} {
		t.Run(name, func(t *testing.T) {
			expander := client(t, newPool(), c.address, c.security)
			first := try(t.Context(), expander)
			if c.want == "" {
				if first != nil {
					t.Fatal(first)
				}
				return
			}
			checkError(t, first, c.want, true)
			for range 20 {
				if next := try(t.Context(), expander); next == nil || next.Error() != first.Error() {
					t.Fatalf("first %v\nthen %v", first, next)
				}
			}
		})
	}
}

func TestCauseLeavesOutWhatVaries(t *testing.T) {
	for text, want := range map[string]string{
		`Error while dialing: dial tcp: lookup example.com on 192.0.2.10:53: no such host`:                                                 "its host name cannot be resolved: check its Service, or spec.endpoint",
		`Error while dialing: dial tcp: lookup example.com on 192.0.2.10:53: read udp 192.0.2.1:4711: connection refused`:                  "its host name cannot be resolved: check its Service, or spec.endpoint",
		`x509: certificate has expired or is not yet valid: current time 2030-01-02T03:04:05Z is after 2030-01-01T00:00:00Z"`:              "its certificate is not accepted: x509: certificate has expired or is not yet valid",
		`Error while dialing: dial tcp 192.0.2.7:8443: connect: no route to host`:                                                          "Error while dialing: dial tcp ...: connect: no route to host",
		`error reading from server: read tcp [2001:db8::1]:50123->[2001:db8::2]:8443: read: connection reset by peer (or any other words)`: "it closed the connection: check that it is running and speaks gRPC, and set spec.tls if it expects TLS",
	} {
		if got := (&expander{}).cause(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTheFirstCallAfterAnOutageSucceeds(t *testing.T) {
	dead := listen(t, "127.0.0.1:0")
	_ = dead.Close()
	expander := client(t, newPool(), dead.Addr().String(), nil)
	for range 5 {
		checkError(t, try(t.Context(), expander), "connection refused", true)
	}
	serveOn(t, listen(t, dead.Addr().String()), succeed)
	if err := try(t.Context(), expander); err != nil {
		t.Error(err)
	}
}

func TestDeadline(t *testing.T) {
	for name, address := range map[string]string{
		"a handler that gives up with the caller": serve(t, func(ctx context.Context, _, _ string) (string, error) {
			<-ctx.Done()
			return "\x08\x01" + because("context deadline exceeded"), nil
		}),
		"a socket that never speaks": listen(t, "127.0.0.1:0").Addr().String(),
	} {
		t.Run(name, func(t *testing.T) {
			expander := client(t, &pool{timeout: 50 * time.Millisecond, idle: time.Minute}, address, nil)
			for range 3 {
				checkError(t, try(t.Context(), expander), "the expander at "+address+" did not answer within the limit of 50ms a call", true)
			}
		})
	}
}

func TestACancelledCallIsNoError(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	address := serve(t, func(call context.Context, _, _ string) (string, error) {
		cancel()
		<-call.Done()
		return "", nil
	})
	if err := try(ctx, client(t, newPool(), address, nil)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// counter counts a listener's connections, and tells when one closes.
type counter struct {
	net.Listener

	accepted atomic.Int32
	closed   chan struct{}
}

type countedConn struct {
	net.Conn

	tell func()
}

func (c *counter) Accept() (net.Conn, error) {
	conn, err := c.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c.accepted.Add(1)
	return countedConn{conn, sync.OnceFunc(func() { c.closed <- struct{}{} })}, nil
}

func (c countedConn) Close() error {
	c.tell()
	return c.Conn.Close()
}

func TestAConnectionIsSharedAndClosedWhenIdle(t *testing.T) {
	listener := &counter{Listener: listen(t, "127.0.0.1:0"), closed: make(chan struct{}, 100)}
	address, p := serveOn(t, listener, succeed), newPool()
	call := func(times int, wantConnections int32) {
		t.Helper()
		for range times {
			if err := try(t.Context(), client(t, p, address, nil)); err != nil {
				t.Fatal(err)
			}
		}
		if got := listener.accepted.Load(); got != wantConnections {
			t.Fatalf("got %d connections, want %d", got, wantConnections)
		}
	}
	call(20, 1)
	p.idle = time.Millisecond
	call(1, 1)
	select {
	case <-listener.closed:
	case <-time.After(time.Minute):
		t.Fatal("the idle connection stays open")
	}
	call(1, 2)
}
