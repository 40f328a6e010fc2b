package webhook

import (
	"context"
	"crypto/tls"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/crdschema"
)

// RereadAfter is how long a process goes on with the Secret as it has read it.
const RereadAfter = time.Minute

// certificates keeps the authorities, which all replicas share in a Secret, and makes this
// replica's own certificate.
type certificates struct {
	client client.Client
	now    func() time.Time
	// host is the name or the address under which the API server reaches this replica.
	host string

	mu          sync.Mutex
	authorities authorities
	read        time.Time
	own         *tls.Certificate
}

// bundle returns the authorities' certificates, for a CRD.
func (c *certificates) bundle(ctx context.Context) ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.refresh(ctx); err != nil {
		return nil, err
	}
	return c.authorities.bundle(), nil
}

// serving returns the certificate for a new connection.
func (c *certificates) serving(ctx context.Context) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.refresh(ctx); err != nil {
		return nil, err
	}
	signer := c.authorities.signer(c.now())
	if c.own == nil || c.own.Leaf.NotAfter.Sub(c.now()) < servingLife/2 || !slices.Equal(c.own.Leaf.AuthorityKeyId, signer.Leaf.SubjectKeyId) {
		own, err := issue(signer, c.host, c.now())
		if err != nil {
			return nil, err
		}
		c.own = own
	}
	return c.own, nil
}

// refresh fails only if there are no authorities to go on with.
func (c *certificates) refresh(ctx context.Context) error {
	if c.now().Sub(c.read) < RereadAfter {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	isRace := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	if err := retry.OnError(retry.DefaultRetry, isRace, func() error { return c.sync(ctx) }); err != nil {
		err = fmt.Errorf("keeping the webhook's certificate authority in the Secret %s/%s: %w", v1alpha1.SystemNamespace, crdschema.WebhookService, err)
		if len(c.authorities) == 0 {
			return err
		}
		log.FromContext(ctx).Error(err, "Going on with the authority in memory")
	}
	c.read = c.now()
	return nil
}

// sync reads the Secret, and writes it if it needs a new authority. One that has been deleted gets
// those in memory back, since the CRDs and the other replicas still use them.
func (c *certificates) sync(ctx context.Context) error {
	secret := &corev1.Secret{}
	key := client.ObjectKey{Namespace: v1alpha1.SystemNamespace, Name: crdschema.WebhookService}
	err := c.client.Get(ctx, key, secret)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	exists, stored := err == nil, c.authorities
	if exists {
		stored = parseAuthorities(secret.Data)
	}
	renewed, changed, err := stored.renewed(c.now())
	if err == nil && (changed || !exists) {
		secret.Data, err = renewed.encode()
	}
	switch {
	case err != nil:
	case !exists:
		secret.Namespace, secret.Name, secret.Labels = key.Namespace, key.Name, map[string]string{"app.kubernetes.io/name": "segue"}
		err = c.client.Create(ctx, secret)
	case changed:
		err = c.client.Update(ctx, secret)
	}
	if err == nil {
		c.authorities = renewed
	}
	return err
}
