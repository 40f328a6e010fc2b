package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/segue-project/segue/api/v1alpha1"
)

// node runs a Pod's one container as a process.
type node struct {
	client kubernetes.Interface
	server *rest.Config
	image  image
	dir    string
	// contains is true if the process can have the image as its root.
	contains bool
}

// pod is such a process.
type pod struct {
	name, log string
	container corev1.Container
	// addresses holds where each port listens, by its name and by its number.
	addresses map[string]string
	grace     time.Duration
	command   *exec.Cmd
}

// start gives the process the container's arguments and environment, and the
// account's token. The ports move to loopback.
func (n node) start(ctx context.Context, name string, spec corev1.PodSpec) (*pod, error) {
	p := &pod{
		name: name, log: filepath.Join(logDirectory, name+".log"), container: spec.Containers[0],
		addresses: map[string]string{}, grace: time.Duration(*spec.TerminationGracePeriodSeconds) * time.Second,
	}
	if len(spec.Containers) > 1 || p.container.Image != n.image.tag || len(p.container.Command) > 0 {
		return nil, fmt.Errorf("the Pod must have one container, which runs the entry point of %s", n.image.tag)
	}
	args, err := p.onLoopback(ctx)
	if err != nil {
		return nil, err
	}
	token, err := n.token(ctx, spec.ServiceAccountName)
	if err != nil {
		return nil, err
	}
	command := n.plainCommand
	if n.contains {
		command = n.containedCommand
	}
	// stop ends it, as a kubelet would, also after an interrupt.
	p.command, err = command(context.WithoutCancel(ctx), token, slices.Concat(n.image.entryPoint[1:], args))
	if err != nil {
		return nil, err
	}
	for _, variable := range p.container.Env {
		if variable.ValueFrom != nil {
			return nil, fmt.Errorf("the variable %s has a valueFrom, which only a kubelet can resolve", variable.Name)
		}
		p.command.Env = append(p.command.Env, variable.Name+"="+variable.Value)
	}

	if err := os.MkdirAll(logDirectory, 0o755); err != nil {
		return nil, err
	}
	log, err := os.Create(p.log)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }() // the process has its own copy
	p.command.Stdout, p.command.Stderr = log, log
	return p, p.command.Start()
}

// onLoopback returns the container's arguments, with each port moved to a free one
// on loopback.
func (p *pod) onLoopback(ctx context.Context) ([]string, error) {
	for _, port := range p.container.Ports {
		listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		// Held until all are chosen, so that no two are the same.
		defer func() { _ = listener.Close() }()
		p.addresses[port.Name] = listener.Addr().String()
		p.addresses[fmt.Sprint(port.ContainerPort)] = listener.Addr().String()
	}
	args := slices.Clone(p.container.Args)
	for i, arg := range args {
		if flag, port, found := strings.Cut(arg, "=:"); found {
			if p.addresses[port] == "" {
				return nil, fmt.Errorf("%s names a port that the container does not declare", arg)
			}
			args[i] = flag + "=" + p.addresses[port]
		}
	}
	return args, nil
}

func (n node) token(ctx context.Context, account string) (string, error) {
	const day = 24 * 60 * 60 // no kubelet renews it
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(day))}}
	request, err := n.client.CoreV1().ServiceAccounts(v1alpha1.SystemNamespace).CreateToken(ctx, account, request, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("getting a token for the ServiceAccount %s: %w", account, err)
	}
	return request.Status.Token, nil
}

// containedCommand finds the cluster as a Pod does: by two variables and the mounted token.
func (n node) containedCommand(ctx context.Context, token string, args []string) (*exec.Cmd, error) {
	server, err := url.Parse(n.server.Host)
	if err != nil {
		return nil, err
	}
	for name, content := range map[string]string{"token": token, "ca.crt": string(n.server.CAData), "namespace": v1alpha1.SystemNamespace} {
		if err := writeFile(n.image.root, "/var/run/secrets/kubernetes.io/serviceaccount/"+name, []byte(content), 0o644); err != nil {
			return nil, err
		}
	}
	command := exec.CommandContext(ctx, n.image.entryPoint[0], args...)
	command.Env = []string{"HOME=/", "KUBERNETES_SERVICE_HOST=" + server.Hostname(), "KUBERNETES_SERVICE_PORT=" + server.Port()}
	contain(command, n.image.root, n.image.user)
	return command, nil
}

// plainCommand gets the token in a kubeconfig.
func (n node) plainCommand(ctx context.Context, token string, args []string) (*exec.Cmd, error) {
	const name = "segue"
	kubeconfig := filepath.Join(n.dir, "kubeconfig")
	command := exec.CommandContext(ctx, n.image.program(), append(args, "--kubeconfig", kubeconfig)...)
	command.Dir, command.Env = n.dir, []string{}
	return command, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: n.server.Host, CertificateAuthorityData: n.server.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, kubeconfig)
}

// stop reports a process that has crashed or panicked, or that does not end cleanly
// within its grace period.
func (p *pod) stop() error {
	kill := time.AfterFunc(p.grace, func() { _ = p.command.Process.Kill() }) // Wait reports it
	defer kill.Stop()
	if err := errors.Join(p.command.Process.Signal(syscall.SIGTERM), p.command.Wait()); err != nil {
		return fmt.Errorf("%s has not ended cleanly (see %s): %w", p.name, p.log, err)
	}
	log, err := os.ReadFile(p.log)
	if strings.Contains(string(log), "Observed a panic") {
		return fmt.Errorf("%s has panicked: see %s", p.name, p.log)
	}
	return err
}
