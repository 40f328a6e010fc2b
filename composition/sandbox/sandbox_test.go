package sandbox_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/segue-project/segue/composition/sandbox"
)

var (
	// startShared starts the sandbox that most tests use, each in a namespace.
	startShared = sync.OnceValues(func() (s *sandbox.Sandbox, err error) {
		// The context ends at once, which must not disturb the sandbox.
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		shared, err = sandbox.Start(ctx, sandbox.Options{Progress: os.Stderr, AuditLog: true})
		return shared, err
	})
	shared *sandbox.Sandbox
)

func TestMain(m *testing.M) {
	code := m.Run()
	if shared != nil {
		if err := shared.Stop(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	os.Exit(code)
}

// cluster is one test's view of the shared sandbox.
type cluster struct {
	*WithT
	*kubernetes.Clientset
	namespace string
}

func newCluster(t *testing.T) cluster {
	t.Helper()
	t.Parallel()
	g := NewWithT(t)
	g.SetDefaultEventuallyTimeout(2 * time.Minute)
	g.SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	s, err := startShared()
	g.Expect(err).NotTo(HaveOccurred())
	client := kubernetes.NewForConfigOrDie(s.Config())
	namespace, err := client.CoreV1().Namespaces().Create(t.Context(),
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}, metav1.CreateOptions{})
	g.Expect(err).NotTo(HaveOccurred())
	g.Eventually(get(t, client.CoreV1().ServiceAccounts(namespace.Name).Get, "default")).ShouldNot(BeNil())
	return cluster{WithT: g, Clientset: client, namespace: namespace.Name}
}

// get turns a client's Get into a function for Eventually, which gives nil for
// an object that does not exist.
func get[T any](t *testing.T, read func(context.Context, string, metav1.GetOptions) (*T, error), name string) func() (*T, error) {
	return func() (*T, error) {
		obj, err := read(t.Context(), name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil, nil
		}
		return obj, err
	}
}

func create[T any](t *testing.T, write func(context.Context, T, metav1.CreateOptions) (T, error), obj T) T {
	t.Helper()
	created, err := write(t.Context(), obj, metav1.CreateOptions{})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return created
}

func clientFor(t *testing.T, user string, groups ...string) *kubernetes.Clientset {
	t.Helper()
	g := NewWithT(t)
	path, err := shared.KubeconfigFor(user, groups...)
	g.Expect(err).NotTo(HaveOccurred())
	config, err := clientcmd.BuildConfigFromFlags("", path)
	g.Expect(err).NotTo(HaveOccurred())
	return kubernetes.NewForConfigOrDie(config)
}

func TestKubeconfigIsAnAdministrators(t *testing.T) {
	c := newCluster(t)
	config, err := clientcmd.BuildConfigFromFlags("", shared.Kubeconfig())
	c.Expect(err).NotTo(HaveOccurred())
	client := kubernetes.NewForConfigOrDie(config)
	review := create(t, client.AuthenticationV1().SelfSubjectReviews().Create, &authenticationv1.SelfSubjectReview{})
	c.Expect(review.Status.UserInfo.Groups).To(ContainElement("system:masters"))
	c.Expect(client.ServerVersion()).To(HaveField("GitVersion", MatchRegexp(`^v1\.\d+\.\d+`)))
}

func TestOtherUsersHaveOnlyWhatRBACGrants(t *testing.T) {
	c := newCluster(t)
	alice := clientFor(t, "alice", "team-a")
	list := func() error {
		_, err := alice.CoreV1().ConfigMaps(c.namespace).List(t.Context(), metav1.ListOptions{})
		return err
	}
	c.Expect(list()).To(MatchError(apierrors.IsForbidden, "IsForbidden"))

	create(t, c.RbacV1().RoleBindings(c.namespace).Create, &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "team-a"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "admin"},
		Subjects:   []rbacv1.Subject{{Kind: "Group", Name: "team-a"}},
	})
	c.Eventually(list).Should(Succeed())

	_, err := shared.KubeconfigFor("")
	c.Expect(err).To(MatchError(ContainSubstring("user name is empty")))
}

func TestAuditLogRecordsRequestsAndOpenWatches(t *testing.T) {
	c := newCluster(t)
	user := "audited-" + c.namespace
	configMaps := clientFor(t, user, "system:masters").CoreV1().ConfigMaps(c.namespace)
	created := create(t, configMaps.Create, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a"}})
	// The server ends a watch from the present if its cache is slow to get there.
	watch, err := configMaps.Watch(t.Context(), metav1.ListOptions{ResourceVersion: created.ResourceVersion})
	c.Expect(err).NotTo(HaveOccurred())
	defer watch.Stop()

	c.Eventually(func() ([]string, error) {
		log, err := os.ReadFile(shared.AuditLog())
		var seen []string
		for line := range bytes.Lines(log) {
			var event struct {
				Level, Stage, Verb string
				User               struct{ Username string }
			}
			if json.Unmarshal(line, &event) == nil && event.User.Username == user {
				seen = append(seen, event.Verb+" "+event.Stage+" "+event.Level)
			}
		}
		return seen, err
	}).Should(ConsistOf("create ResponseComplete Metadata", "watch ResponseStarted Metadata"))
}
