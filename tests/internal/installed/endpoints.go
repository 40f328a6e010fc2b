package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	rbacv1apply "k8s.io/client-go/applyconfigurations/rbac/v1"

	"github.com/segue-project/segue/api/v1alpha1"
)

// The metrics' certificate is self-signed, so there is nothing to check it against.
var podClient = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}

func (p *pod) checkProbes(ctx context.Context) error {
	for _, probe := range []*corev1.Probe{p.container.LivenessProbe, p.container.ReadinessProbe} {
		if probe == nil || probe.HTTPGet == nil || p.addresses[probe.HTTPGet.Port.String()] == "" {
			return errors.New("the container needs a liveness and a readiness probe, over HTTP to a port that it declares")
		}
		url := strings.ToLower(string(probe.HTTPGet.Scheme)) + "://" + p.addresses[probe.HTTPGet.Port.String()] + probe.HTTPGet.Path
		if err := p.await(ctx, url, "", http.StatusOK, "ok"); err != nil {
			return err
		}
	}
	return nil
}

// checkMetrics requests the metrics anonymously, as an account without the permission, and
// as one with it.
func (n node) checkMetrics(ctx context.Context, p *pod) error {
	if p.addresses["metrics"] == "" {
		return errors.New("the container has no port named metrics")
	}
	url := "https://" + p.addresses["metrics"] + "/metrics"
	if err := p.await(ctx, url, "", http.StatusUnauthorized, ""); err != nil {
		return err
	}
	stranger, err := n.token(ctx, "default")
	if err != nil {
		return err
	}
	if err := p.await(ctx, url, stranger, http.StatusForbidden, ""); err != nil {
		return err
	}
	scraper, err := n.scraperToken(ctx)
	if err != nil {
		return err
	}
	return p.await(ctx, url, scraper, http.StatusOK, "go_goroutines")
}

func (n node) scraperToken(ctx context.Context) (string, error) {
	const name = "scraper"
	options := metav1.ApplyOptions{FieldManager: name}
	_, accountErr := n.client.CoreV1().ServiceAccounts(v1alpha1.SystemNamespace).Apply(ctx, corev1apply.ServiceAccount(name, v1alpha1.SystemNamespace), options)
	_, bindingErr := n.client.RbacV1().ClusterRoleBindings().Apply(ctx, rbacv1apply.ClusterRoleBinding(name).
		WithRoleRef(rbacv1apply.RoleRef().WithAPIGroup("rbac.authorization.k8s.io").WithKind("ClusterRole").WithName("segue-metrics-reader")).
		WithSubjects(rbacv1apply.Subject().WithKind("ServiceAccount").WithNamespace(v1alpha1.SystemNamespace).WithName(name)), options)
	if err := errors.Join(accountErr, bindingErr); err != nil {
		return "", fmt.Errorf("making an account that may read metrics: %w", err)
	}
	return n.token(ctx, name)
}

// await waits for a reply with this status and this text in it.
func (p *pod) await(ctx context.Context, url, token string, status int, text string) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, 2*time.Minute, true, func(ctx context.Context) (bool, error) {
		last = expectReply(ctx, url, token, status, text)
		return last == nil, nil
	})
	if err != nil {
		return fmt.Errorf("%s: %s (see %s): %w", p.name, url, p.log, errors.Join(last, err))
	}
	return nil
}

func expectReply(ctx context.Context, url, token string, status int, text string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := podClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }() // it is only read
	body, err := io.ReadAll(response.Body)
	if err == nil && (response.StatusCode != status || !strings.Contains(string(body), text)) {
		return fmt.Errorf("got %d %.100q, and not %d with %q", response.StatusCode, body, status, text)
	}
	return err
}
