// Package sandbox runs a throwaway Kubernetes control plane on this machine.
//
// It is a real etcd, kube-apiserver and kube-controller-manager, so garbage
// collection, namespace deletion, RBAC and the workload controllers behave as
// in a cluster. No container runs: a simulated kubelet reports Pods as ready,
// or as succeeded if they run to completion, and binds volume claims. The Pod
// annotation sandbox.compositions.google.com/outcome asks it for "fail" or
// "pending" instead.
//
// Everything listens on loopback only and trusts only the sandbox's own
// certificate authority. The API server connects to nothing beyond loopback, so
// a webhook needs a loopback URL. Sandboxes share nothing but the cache of
// binaries, so any number can run at once. On Linux the processes die with their
// parent.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/segue-project/segue/composition/sandbox/internal/binaries"
	"github.com/segue-project/segue/composition/sandbox/internal/egress"
)

// startTimeout bounds a start once the binaries are there. It is generous
// because tests start several sandboxes at once on small machines.
const startTimeout = 5 * time.Minute

// Options configures a sandbox. The zero value is valid.
type Options struct {
	// Progress is told about a fetch or build of the binaries. It may be nil.
	Progress io.Writer
	// AuditLog makes the API server record every request; see Sandbox.AuditLog.
	AuditLog bool
}

// Sandbox is a running control plane. Its methods are safe for concurrent use.
type Sandbox struct {
	dir       *directory
	programs  binaries.Paths
	authority *authority
	servers   []*server

	egress *egress.Proxy
	// socketDir is nil unless the path of dir is too long for the proxy's sockets.
	socketDir *directory

	etcdURL    string
	port       int
	url        string
	config     *rest.Config
	kubeconfig string
	auditLog   string

	stopKubelet func()
	stopOnce    sync.Once
}

// Start starts a sandbox and returns when it is ready for use. The first start
// on a machine fetches or builds the binaries. ctx bounds only the start: the
// sandbox runs until Stop.
func Start(ctx context.Context, opts Options) (*Sandbox, error) {
	if opts.Progress == nil {
		opts.Progress = io.Discard
	}
	programs, err := binaries.Find(ctx, opts.Progress)
	if err != nil {
		return nil, err
	}
	dir, err := newDirectory(os.TempDir())
	if err != nil {
		return nil, fmt.Errorf("creating the sandbox's directory: %w", err)
	}
	s := &Sandbox{dir: dir, programs: programs, stopKubelet: func() {}}
	if opts.AuditLog {
		s.auditLog = dir.path("audit.jsonl")
	}

	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := s.start(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("starting the sandbox: %w", err), s.shutDown())
	}
	return s, nil
}

// Config returns a new client configuration for an administrator, without
// client-side throttling.
func (s *Sandbox) Config() *rest.Config { return rest.CopyConfig(s.config) }

// Kubeconfig returns the path of an administrator's kubeconfig.
func (s *Sandbox) Kubeconfig() string { return s.kubeconfig }

// KubeconfigFor writes a kubeconfig for a user in the given groups, and returns
// its path. The user has only the permissions that RBAC gives it.
func (s *Sandbox) KubeconfigFor(user string, groups ...string) (string, error) {
	if user == "" {
		return "", errors.New("writing a kubeconfig: the user name is empty")
	}
	path, err := s.writeKubeconfig(user, groups)
	if err != nil {
		return "", fmt.Errorf("writing a kubeconfig for %q: %w", user, err)
	}
	return path, nil
}

// AuditLog returns the path of the API server's audit log, or "" unless
// Options.AuditLog was set. Each line is an audit.k8s.io/v1 Event at the
// Metadata level. A request is logged at the ResponseComplete stage, and a
// watch at ResponseStarted too. Events are not buffered.
func (s *Sandbox) AuditLog() string { return s.auditLog }

// Stop ends the sandbox's processes and removes its files. It reports any
// process that had died before. Later calls do nothing.
func (s *Sandbox) Stop() (err error) {
	s.stopOnce.Do(func() { err = errors.Join(s.checkServers(), s.shutDown()) })
	return err
}

func (s *Sandbox) shutDown() error {
	s.stopKubelet()
	// Nothing is kept, so nothing is gained by a graceful end.
	for _, server := range slices.Backward(s.servers) {
		server.process.Kill()
	}
	return errors.Join(s.stopEgressProxy(), s.dir.remove())
}

func (s *Sandbox) writeKubeconfig(user string, groups []string) (string, error) {
	const name = "segue-sandbox"
	identity, err := s.authority.issueClient(user, groups...)
	if err != nil {
		return "", err
	}
	content, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: s.url, CertificateAuthorityData: s.authority.pem}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{user: {ClientCertificateData: identity.cert, ClientKeyData: identity.key}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: user}},
		CurrentContext: name,
	})
	if err != nil {
		return "", err
	}
	file, err := os.CreateTemp(s.dir.root, "kubeconfig-")
	if err != nil {
		return "", err
	}
	_, err = file.Write(content)
	return file.Name(), errors.Join(err, file.Close())
}
