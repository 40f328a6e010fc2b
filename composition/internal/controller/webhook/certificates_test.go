package webhook

import (
	"crypto/x509"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/crdschema"
)

// Two replicas serve for 25 years. The CRD's bundle is always a week behind, and now and then someone
// deletes the Secret.
func TestNoRequestFailsWhileCertificatesAreRenewed(t *testing.T) {
	g := NewWithT(t)
	now := time.Now()
	cluster := fake.NewFakeClient()
	var replicas [2]*certificates
	for i := range replicas {
		replicas[i] = &certificates{client: cluster, now: func() time.Time { return now }, host: "segue-webhook.composition-system.svc"}
	}
	signers := map[string]bool{}
	for week := range 25 * 52 {
		bundle, err := replicas[0].bundle(t.Context())
		g.Expect(err).NotTo(HaveOccurred())
		trusted := x509.NewCertPool()
		g.Expect(trusted.AppendCertsFromPEM(bundle)).To(BeTrue())
		if week%100 == 99 {
			g.Expect(cluster.Delete(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: v1alpha1.SystemNamespace, Name: crdschema.WebhookService}})).To(Succeed())
		}
		now = now.Add(7 * day)
		for _, replica := range replicas {
			own, err := replica.serving(t.Context())
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(own.Leaf.Verify(x509.VerifyOptions{Roots: trusted, DNSName: replica.host, CurrentTime: now})).NotTo(BeEmpty(), "in week %d", week)
			signers[own.Leaf.Issuer.CommonName] = true
		}
	}
	g.Expect(signers).To(HaveLen(3))
	g.Expect(replicas[0].authorities).To(HaveLen(1))
}
