package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	rbacv1client "k8s.io/client-go/kubernetes/typed/rbac/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/keyutil"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"

	"github.com/segue-project/segue/composition/sandbox/internal/binaries"
	"github.com/segue-project/segue/composition/sandbox/internal/kubelet"
)

// The users, all in adminGroup, that the audit log tells apart.
const (
	adminUser             = "sandbox-admin"
	controllerManagerUser = "system:kube-controller-manager"
	kubeletUser           = "system:sandbox-kubelet"
	adminGroup            = "system:masters"
)

// The files that the programs read.
const (
	authorityFile   = "ca.crt"
	certFile        = "server.crt"
	keyFile         = "server.key"
	tokenKeyFile    = "tokens.key"
	auditPolicyFile = "audit-policy.yaml"
	egressFile      = "egress-selector.yaml"
	etcdDirectory   = "etcd"
)

const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules: [{level: Metadata}]
`

func (s *Sandbox) start(ctx context.Context) error {
	if err := s.writeFiles(); err != nil {
		return fmt.Errorf("writing its keys: %w", err)
	}
	if err := s.startEgressProxy(ctx); err != nil {
		return fmt.Errorf("starting its egress proxy: %w", err)
	}
	if err := onFreePort(func(port int) error {
		s.etcdURL = urlFor(port)
		return s.startEtcd(ctx)
	}); err != nil {
		return err
	}
	if err := onFreePort(func(port int) error {
		if err := s.choosePort(port); err != nil {
			return err
		}
		return s.startAPIServer(ctx)
	}); err != nil {
		return err
	}
	if err := s.startKubelet(ctx); err != nil {
		return err
	}
	return s.startControllerManager(ctx)
}

func (s *Sandbox) writeFiles() (err error) {
	s.authority, err = newAuthority()
	if err != nil {
		return err
	}
	serving, err := s.authority.issueServer()
	if err != nil {
		return err
	}
	tokenKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	return errors.Join(
		s.dir.write(authorityFile, s.authority.pem),
		s.dir.write(certFile, serving.cert),
		s.dir.write(keyFile, serving.key),
		s.dir.write(tokenKeyFile, tokenKey),
		s.dir.write(auditPolicyFile, []byte(auditPolicy)))
}

func (s *Sandbox) startEtcd(ctx context.Context, moreArgs ...string) error {
	ca, cert, key := s.dir.path(authorityFile), s.dir.path(certFile), s.dir.path(keyFile)
	peerURL := urlFor(0) // etcd insists on listening for peers, but has none.
	return s.launch(ctx, binaries.Etcd, append([]string{
		"--data-dir=" + s.dir.path(etcdDirectory),
		"--unsafe-no-fsync",
		"--logger=zap",
		"--enable-grpc-gateway=false",
		"--listen-client-urls=" + s.etcdURL, "--advertise-client-urls=" + s.etcdURL,
		"--client-cert-auth", "--trusted-ca-file=" + ca, "--cert-file=" + cert, "--key-file=" + key,
		"--listen-peer-urls=" + peerURL, "--initial-advertise-peer-urls=" + peerURL, "--initial-cluster=default=" + peerURL,
		"--peer-client-cert-auth", "--peer-trusted-ca-file=" + ca, "--peer-cert-file=" + cert, "--peer-key-file=" + key,
	}, moreArgs...), s.answers(s.etcdURL+"/health"))
}

// choosePort says where the API server is to listen, and where clients find it.
func (s *Sandbox) choosePort(port int) (err error) {
	s.port = port
	s.url = urlFor(port)
	s.kubeconfig, s.config, err = s.administrator(adminUser)
	return err
}

func (s *Sandbox) startAPIServer(ctx context.Context) error {
	ca, cert, key := s.dir.path(authorityFile), s.dir.path(certFile), s.dir.path(keyFile)
	args := []string{
		"--bind-address=" + loopback, "--secure-port=" + strconv.Itoa(s.port),
		// The "kubernetes" Service may not have a loopback endpoint.
		"--advertise-address=" + loopback, "--endpoint-reconciler-type=none",
		"--tls-cert-file=" + cert, "--tls-private-key-file=" + key, "--client-ca-file=" + ca,
		"--etcd-servers=" + s.etcdURL, "--etcd-cafile=" + ca, "--etcd-certfile=" + cert, "--etcd-keyfile=" + key,
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + s.dir.path(tokenKeyFile),
		"--service-account-signing-key-file=" + s.dir.path(tokenKeyFile),
		"--service-cluster-ip-range=10.96.0.0/16",
		"--egress-selector-config-file=" + s.dir.path(egressFile),
		"--allow-privileged",
		// This plugin taints a new Node, and the controller that would remove the taint is turned off.
		"--disable-admission-plugins=TaintNodesByCondition",
	}
	if s.auditLog != "" {
		args = append(args,
			"--audit-policy-file="+s.dir.path(auditPolicyFile),
			"--audit-log-path="+s.auditLog,
			"--audit-log-mode=blocking",
			"--audit-log-maxsize=1000000") // In megabytes: never rotate.
	}
	return s.launch(ctx, binaries.APIServer, args, s.answers(s.url+"/readyz"))
}

func (s *Sandbox) startKubelet(ctx context.Context) error {
	_, config, err := s.administrator(kubeletUser)
	if err != nil {
		return err
	}
	config.UserAgent = "sandbox-stand-in-kubelet"
	client, err := corev1client.NewForConfig(config)
	if err != nil {
		return err
	}
	standIn, err := kubelet.Register(ctx, client)
	if err != nil {
		return err
	}
	log, err := os.Create(s.dir.path("stand-in-kubelet.log"))
	if err != nil {
		return err
	}
	logger := textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(log)))
	ctx, cancel := context.WithCancel(klog.NewContext(context.WithoutCancel(ctx), logger))
	done := make(chan struct{})
	go func() {
		defer close(done)
		standIn.Run(ctx)
		_ = log.Close()
	}()
	s.stopKubelet = func() {
		cancel()
		<-done
	}
	return nil
}

func (s *Sandbox) startControllerManager(ctx context.Context) error {
	kubeconfig, _, err := s.administrator(controllerManagerUser)
	if err != nil {
		return err
	}
	return s.launch(ctx, binaries.ControllerManager, []string{
		"--kubeconfig=" + kubeconfig,
		"--secure-port=0",
		"--leader-elect=false",
		// The simulated kubelet sends no heartbeats and attaches no volumes.
		"--controllers=*,-nodelifecycle,-attachdetach",
		"--kube-api-qps=1000", "--kube-api-burst=2000",
		"--root-ca-file=" + s.dir.path(authorityFile),
		"--service-account-private-key-file=" + s.dir.path(tokenKeyFile),
		// It creates this directory, by default under /usr.
		"--flex-volume-plugin-dir=" + s.dir.path("volume-plugins"),
	}, s.controllersWork)
}

// controllersWork checks for what users need at once: the account without
// which no Pod is admitted, and the rules of the built-in roles.
func (s *Sandbox) controllersWork(ctx context.Context) error {
	core, err := corev1client.NewForConfig(s.config)
	if err != nil {
		return err
	}
	if _, err := core.ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{}); err != nil {
		return err
	}
	rbac, err := rbacv1client.NewForConfig(s.config)
	if err != nil {
		return err
	}
	// Each of these roles includes the one before, and adds to it.
	included := 0
	for _, name := range []string{"view", "edit", "admin"} {
		role, err := rbac.ClusterRoles().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if len(role.Rules) <= included {
			return fmt.Errorf("the ClusterRole %s is not aggregated yet", name)
		}
		included = len(role.Rules)
	}
	return nil
}

// administrator returns a kubeconfig's path and a configuration for a user
// with every right.
func (s *Sandbox) administrator(user string) (string, *rest.Config, error) {
	path, err := s.KubeconfigFor(user, adminGroup)
	if err != nil {
		return "", nil, err
	}
	config, err := clientcmd.BuildConfigFromFlags("", path)
	if err != nil {
		return "", nil, err
	}
	config.QPS = -1
	return path, config, nil
}

// answers returns a probe that wants 200 from one of the sandbox's servers.
func (s *Sandbox) answers(url string) probe {
	return func(ctx context.Context) error {
		transport, err := s.adminTransport()
		if err != nil {
			return err
		}
		transport.DisableKeepAlives = true
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
		if err != nil {
			return err
		}
		response, err := transport.RoundTrip(request)
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("%s answers %s", url, response.Status)
		}
		return nil
	}
}

// adminTransport returns a transport that each of the sandbox's servers lets in.
func (s *Sandbox) adminTransport() (*http.Transport, error) {
	id, err := s.authority.issueClient(adminUser, adminGroup)
	if err != nil {
		return nil, err
	}
	tlsConfig, err := rest.TLSConfigFor(&rest.Config{
		TLSClientConfig: rest.TLSClientConfig{CAData: s.authority.pem, CertData: id.cert, KeyData: id.key},
	})
	if err != nil {
		return nil, err
	}
	return &http.Transport{TLSClientConfig: tlsConfig}, nil
}

func urlFor(port int) string { return "https://" + loopback + ":" + strconv.Itoa(port) }
