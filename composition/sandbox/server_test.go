package sandbox

import (
	"net"
	"os"
	"strconv"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/segue-project/segue/composition/sandbox/internal/binaries"
)

func TestServersMoveOnFromTakenPorts(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)
	programs, err := binaries.Find(t.Context(), os.Stderr)
	g.Expect(err).NotTo(HaveOccurred())
	dir, err := newDirectory(t.TempDir())
	g.Expect(err).NotTo(HaveOccurred())
	s := &Sandbox{dir: dir, programs: programs, stopKubelet: func() {}}
	t.Cleanup(func() { g.Expect(s.Stop()).To(Succeed()) })
	g.Expect(s.writeFiles()).To(Succeed())
	g.Expect(s.startEgressProxy(t.Context())).To(Succeed())

	for _, launch := range []func(port int) error{
		func(port int) error {
			s.etcdURL = urlFor(port)
			return s.startEtcd(t.Context())
		},
		func(port int) error {
			g.Expect(s.choosePort(port)).To(Succeed())
			return s.startAPIServer(t.Context())
		},
	} {
		attempts := 0
		g.Expect(onFreePort(func(port int) error {
			if attempts++; attempts == 1 {
				if rival, err := net.Listen("tcp", net.JoinHostPort(loopback, strconv.Itoa(port))); err == nil {
					defer func() { _ = rival.Close() }()
				}
			}
			return launch(port)
		})).To(Succeed())
		g.Expect(attempts).To(BeNumerically(">", 1))
	}

	s.servers[1].process.Kill()
	g.Expect(s.Stop()).To(MatchError(ContainSubstring("kube-apiserver ended unexpectedly")))
}
