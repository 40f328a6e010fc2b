//go:build unix

package binaries

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
)

// These scripts stand in for the tools that would take minutes and a network.
// Each notes its call in $HOME/calls.
const (
	workingConda = `echo conda >>"$HOME/calls"; mkdir -p "$4/bin"
for p in etcd kube-apiserver kube-controller-manager; do echo '#!/bin/sh' >"$4/bin/$p"; done`
	failingConda = `echo conda >>"$HOME/calls"; mkdir -p "$4/bin"; echo nothing provides etcd; exit 1`
	hangingConda = `mkdir -p "$4/bin"; echo conda >>"$HOME/calls"; sleep 600`
	workingGo    = `echo go >>"$HOME/calls"; test -s go.mod && test -s go.sum || exit 1
while [ "$1" != -o ]; do shift; done; touch "$2/server" "$2/kube-apiserver" "$2/kube-controller-manager"`
)

// machine gives the test an empty cache, and a PATH with only the given tools.
func machine(t *testing.T, tools map[string]string) (calls func() []string) {
	t.Helper()
	home, bin := t.TempDir(), t.TempDir()
	for name, script := range tools {
		content := "#!/bin/sh\nPATH='" + os.Getenv("PATH") + "'\n" + script + "\n"
		NewWithT(t).Expect(os.WriteFile(filepath.Join(bin, name), []byte(content), 0o755)).To(Succeed())
	}
	for name, value := range map[string]string{"HOME": home, "XDG_CACHE_HOME": home, "PATH": bin, assetsVariable: "", sourceVariable: ""} {
		t.Setenv(name, value)
	}
	return func() []string {
		content, _ := os.ReadFile(filepath.Join(home, "calls"))
		return strings.Fields(string(content))
	}
}

func cached() []string {
	dir, _ := os.UserCacheDir()
	entries, _ := os.ReadDir(filepath.Join(dir, "segue", "sandbox"))
	var names []string
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names
}

func TestFindFillsTheCacheOnce(t *testing.T) {
	for name, tc := range map[string]struct {
		tools    map[string]string
		forced   string
		want     source
		calls    []string
		progress string
	}{
		"conda first":  {map[string]string{"mamba": workingConda, "go": workingGo}, "", condaSource, []string{"conda"}, "from conda-forge: done"},
		"only Go":      {map[string]string{"go": workingGo}, "", buildSource, []string{"go"}, "Building Kubernetes"},
		"conda fails":  {map[string]string{"conda": failingConda, "go": workingGo}, "", buildSource, []string{"conda", "go"}, "nothing provides etcd"},
		"forced build": {map[string]string{"micromamba": workingConda, "go": workingGo}, "build", buildSource, []string{"go"}, "Building Kubernetes"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			calls := machine(t, tc.tools)
			t.Setenv(sourceVariable, tc.forced)
			var progress strings.Builder
			paths, err := Find(t.Context(), &progress)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(paths).To(And(HaveLen(3), HaveEach(BeARegularFile())))
			g.Expect(progress.String()).To(ContainSubstring(tc.progress))

			g.Expect(Find(t.Context(), io.Discard)).To(Equal(paths))
			g.Expect(calls()).To(Equal(tc.calls))
			g.Expect(cached()).To(ConsistOf(tc.want.directory))
		})
	}
}

func TestFindSaysWhatToDo(t *testing.T) {
	for name, tc := range map[string]struct {
		tools                 map[string]string
		variable, value, want string
	}{
		"no tools":           {nil, sourceVariable, "", "(?s)conda on PATH.*go on PATH"},
		"forced conda fails": {map[string]string{"conda": failingConda, "go": workingGo}, sourceVariable, "conda", "nothing provides etcd"},
		"unknown source":     {nil, sourceVariable, "apt", "set it to conda or build"},
		"wrong assets":       {nil, assetsVariable, "absent", "KUBEBUILDER_ASSETS must name a directory"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			machine(t, tc.tools)
			t.Setenv(tc.variable, tc.value)
			_, err := Find(t.Context(), io.Discard)
			g.Expect(err).To(MatchError(MatchRegexp(tc.want)))
			g.Expect(cached()).To(BeEmpty())
		})
	}
}

func TestAssetsAreCompletedFromTheCache(t *testing.T) {
	g := NewWithT(t)
	machine(t, map[string]string{"conda": workingConda})
	dir := t.TempDir()
	t.Setenv(assetsVariable, dir)
	assets := pathsIn(dir)
	g.Expect(os.WriteFile(assets[Etcd], nil, 0o755)).To(Succeed())
	g.Expect(os.WriteFile(assets[APIServer], nil, 0o755)).To(Succeed())
	g.Expect(Find(t.Context(), io.Discard)).To(And(
		HaveKeyWithValue(APIServer, assets[APIServer]),
		HaveKeyWithValue(ControllerManager, ContainSubstring(condaSource.directory))))

	g.Expect(os.WriteFile(assets[ControllerManager], nil, 0o755)).To(Succeed())
	g.Expect(Find(t.Context(), io.Discard)).To(Equal(assets))
}

func TestConcurrentFindsFetchOnce(t *testing.T) {
	g := NewWithT(t)
	calls := machine(t, map[string]string{"conda": workingConda})
	var finds errgroup.Group
	for range 5 {
		finds.Go(func() error {
			_, err := Find(t.Context(), io.Discard)
			return err
		})
	}
	g.Expect(finds.Wait()).To(Succeed())
	g.Expect(calls()).To(ConsistOf("conda"))
}

func TestInterruptedFetchCachesNothing(t *testing.T) {
	g := NewWithT(t)
	calls := machine(t, map[string]string{"conda": hangingConda, "go": workingGo})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var find errgroup.Group
	find.Go(func() error {
		_, err := Find(ctx, io.Discard)
		return err
	})
	g.Eventually(calls).WithTimeout(time.Minute).ShouldNot(BeEmpty())

	cancel()
	g.Expect(find.Wait()).To(MatchError(context.Canceled))
	g.Expect(calls()).To(ConsistOf("conda"))
	g.Expect(cached()).To(BeEmpty())
}

func TestBuildVersionIsTheModules(t *testing.T) {
	NewWithT(t).Expect(string(goMod)).To(ContainSubstring("\tk8s.io/kubernetes v" + buildVersion + " "))
}
