package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/segue-project/segue/composition/sandbox/internal/binaries"
	"github.com/segue-project/segue/internal/etcdsnapshot"
)

func init() {
	etcdsnapshot.Of = func(s etcdsnapshot.Sandbox) etcdsnapshot.Etcd { return snapshots{s.(*Sandbox)} }
}

// snapshots implements etcdsnapshot.Etcd.
type snapshots struct{ *Sandbox }

func (s snapshots) Save(ctx context.Context, dir string) error {
	s.stopServer(binaries.Etcd)
	if err := os.CopyFS(dir, os.DirFS(s.dir.path(etcdDirectory))); err != nil {
		return fmt.Errorf("copying etcd's data: %w", err)
	}
	if err := s.startEtcd(ctx); err != nil {
		return err
	}
	apiServer := s.servers[s.serverIndex(binaries.APIServer)]
	return s.await(ctx, apiServer, s.answers(s.url+"/readyz"))
}

func (s snapshots) Restore(ctx context.Context, dir string, bump int) error {
	s.stopAll()
	data := s.dir.path(etcdDirectory)
	if err := errors.Join(os.RemoveAll(data), os.CopyFS(data, os.DirFS(dir))); err != nil {
		return fmt.Errorf("replacing etcd's data: %w", err)
	}
	if err := s.startEtcd(ctx, "--enable-grpc-gateway"); err != nil {
		return err
	}
	if bump > 0 {
		if err := s.bumpRevision(ctx, bump); err != nil {
			return fmt.Errorf("raising etcd's revision: %w", err)
		}
	}
	return s.startAboveEtcd(ctx)
}

func (s snapshots) Restart(ctx context.Context) error {
	s.stopAll()
	if err := s.startEtcd(ctx); err != nil {
		return err
	}
	return s.startAboveEtcd(ctx)
}

func (s snapshots) stopAll() {
	s.stopKubelet()
	for _, name := range []string{binaries.ControllerManager, binaries.APIServer, binaries.Etcd} {
		s.stopServer(name)
	}
}

func (s snapshots) startAboveEtcd(ctx context.Context) error {
	if err := s.startAPIServer(ctx); err != nil {
		return err
	}
	if err := s.startKubelet(ctx); err != nil {
		return err
	}
	return s.startControllerManager(ctx)
}

func (s snapshots) serverIndex(name string) int {
	return slices.IndexFunc(s.servers, func(srv *server) bool { return srv.name == name })
}

func (s snapshots) stopServer(name string) {
	i := s.serverIndex(name)
	if i >= 0 {
		s.servers[i].process.Kill()
		s.servers = slices.Delete(s.servers, i, i+1)
	}
}

// bumpRevision writes a key that Kubernetes does not use, once for each revision, and then
// compacts the history.
func (s snapshots) bumpRevision(ctx context.Context, bump int) error {
	transport, err := s.adminTransport()
	if err != nil {
		return err
	}
	defer transport.CloseIdleConnections()
	var revision string
	for range bump {
		revision, err = callEtcd(ctx, transport, s.etcdURL+"/v3/kv/put", `{"key": "YnVtcA=="}`) // "bump"
		if err != nil {
			return err
		}
	}
	_, err = callEtcd(ctx, transport, s.etcdURL+"/v3/kv/compaction", fmt.Sprintf(`{"revision": %q}`, revision))
	return err
}

// callEtcd makes a call through etcd's JSON gateway, and returns the revision after it.
func callEtcd(ctx context.Context, transport http.RoundTripper, url, body string) (revision string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return "", err
	}
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s answers %s: %s", url, response.Status, text)
	}
	var reply struct{ Header struct{ Revision string } }
	err = json.Unmarshal(text, &reply)
	return reply.Header.Revision, err
}
