// Package egress keeps the API server's outgoing connections on loopback.
//
// The API server's egress selector sends each connection, as an HTTP CONNECT
// request, to one of two Unix sockets that this package serves.
//
// Its invariants:
//   - "cluster" traffic is always refused. That is all traffic to a Service, a
//     Pod or a Node, whose addresses may belong to real hosts on the user's network.
//   - "controlplane" traffic, such as that of a webhook with a URL, is passed on
//     only to a loopback address.
//   - No host name is looked up.
package egress

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

const (
	clusterSocket      = "cluster.sock"
	controlPlaneSocket = "control.sock"
	// maxSocketPath is the longest path of a Unix socket on macOS. Linux and
	// Windows allow 107 bytes.
	maxSocketPath = 103
	// acceptRetryDelay is the wait after a failed accept, such as for lack of file descriptors.
	acceptRetryDelay = 100 * time.Millisecond
)

const configurationFormat = `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
- name: cluster
  connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %q}}}
- name: controlplane
  connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %q}}}
`

var (
	errNoPods      = errors.New("the sandbox does not connect to Services, Pods or Nodes, because Pods do not run in the sandbox")
	errNotLoopback = errors.New("the sandbox connects only to loopback: use 127.0.0.1 or localhost in the URL")
)

// dialFunc connects to a host and port, or says why it does not.
type dialFunc func(ctx context.Context, address string) (net.Conn, error)

// Proxy serves the two sockets.
type Proxy struct {
	dir     string
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// FitsIn reports whether the path of dir is short enough for the sockets.
func FitsIn(dir string) bool {
	return len(filepath.Join(dir, clusterSocket)) <= maxSocketPath && len(filepath.Join(dir, controlPlaneSocket)) <= maxSocketPath
}

// Start creates the sockets in dir, which must be new and private to the user.
// The proxy runs until Stop, even if ctx ends.
func Start(ctx context.Context, dir string) (*Proxy, error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	p := &Proxy{dir: dir, cancel: cancel}
	if err := errors.Join(p.listen(ctx, clusterSocket, refuse), p.listen(ctx, controlPlaneSocket, dialLoopback)); err != nil {
		p.Stop()
		return nil, err
	}
	return p, nil
}

// Configuration returns the content of the API server's --egress-selector-config-file.
func (p *Proxy) Configuration() []byte {
	return fmt.Appendf(nil, configurationFormat, filepath.Join(p.dir, clusterSocket), filepath.Join(p.dir, controlPlaneSocket))
}

// Stop removes the sockets and closes every connection.
func (p *Proxy) Stop() {
	p.cancel()
	p.running.Wait()
}

func (p *Proxy) listen(ctx context.Context, socket string, dial dialFunc) error {
	listener, err := (&net.ListenConfig{}).Listen(ctx, "unix", filepath.Join(p.dir, socket))
	if err != nil {
		return err
	}
	p.running.Go(func() {
		<-ctx.Done()
		_ = listener.Close()
	})
	p.running.Go(func() {
		for {
			client, err := listener.Accept()
			switch {
			case errors.Is(err, net.ErrClosed):
				return
			case err != nil:
				time.Sleep(acceptRetryDelay)
			default:
				p.running.Go(func() { serve(ctx, client, dial) })
			}
		}
	})
	return nil
}

// serve answers one CONNECT request. If dial succeeds, it copies data both ways
// until either side hangs up or ctx ends.
func serve(ctx context.Context, client net.Conn, dial dialFunc) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { _ = client.Close() })

	fromClient := bufio.NewReader(client)
	request, err := http.ReadRequest(fromClient)
	if err != nil {
		return
	}
	server, err := dial(ctx, request.URL.Host)
	if err != nil {
		// The API server shows the user the status line and drops the body.
		_, _ = fmt.Fprintf(client, "HTTP/1.1 %d %v\r\nContent-Length: 0\r\n\r\n", http.StatusBadGateway, err)
		return
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if _, err := io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n"); err != nil {
		return
	}

	var copying sync.WaitGroup
	copying.Go(func() {
		defer hangUp()
		_, _ = io.Copy(server, fromClient)
	})
	copying.Go(func() {
		defer hangUp()
		_, _ = io.Copy(client, server)
	})
	copying.Wait()
}

func refuse(context.Context, string) (net.Conn, error) { return nil, errNoPods }

func dialLoopback(ctx context.Context, address string) (net.Conn, error) {
	candidates := loopbackAddresses(address)
	if len(candidates) == 0 {
		return nil, errNotLoopback
	}
	var firstErr error
	for _, candidate := range candidates {
		conn, err := (&net.Dialer{}).DialContext(ctx, "tcp", candidate)
		if err == nil {
			return conn, nil
		}
		if firstErr == nil {
			firstErr = err
		}
	}
	return nil, firstErr
}

// loopbackAddresses returns the IP addresses, with their port, that a host and
// port stand for. It returns none unless the host is localhost or a loopback address.
func loopbackAddresses(address string) []string {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil
	}
	if strings.EqualFold(host, "localhost") {
		return []string{net.JoinHostPort("127.0.0.1", port), net.JoinHostPort("::1", port)}
	}
	ip, err := netip.ParseAddr(host)
	if err != nil || !ip.IsLoopback() {
		return nil
	}
	return []string{address}
}
