package binaries

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// buildVersion is the release of Kubernetes that controlplane.mod requires.
const buildVersion = "1.37.2"

// These files are not called go.mod and go.sum, because Go leaves a directory
// with a go.mod out of the module around it.
var (
	//go:embed controlplane.mod
	goMod []byte
	//go:embed controlplane.sum
	goSum []byte
)

var buildSource = source{
	directory: "build-" + buildVersion,
	usable: func() error {
		if _, err := exec.LookPath("go"); err != nil {
			return errors.New("to build them from source, put go on PATH")
		}
		return nil
	},
	install: build,
}

func build(ctx context.Context, scratch, out string, progress io.Writer) (err error) {
	for name, content := range map[string][]byte{"go.mod": goMod, "go.sum": goSum} {
		if err := os.WriteFile(filepath.Join(scratch, name), content, 0o644); err != nil {
			return err
		}
	}
	fmt.Fprintln(progress, "The control plane is built once and then cached. That takes about ten minutes on two cores.")
	task := startTask(progress, "Building Kubernetes "+buildVersion+" and etcd")
	defer func() { task.finish(err) }()

	// With -v, go names each package as it compiles it, which is our progress.
	// Debug information would only cost time.
	cmd := exec.Command("go", "build", "-v", "-mod=readonly", "-buildvcs=false",
		"-gcflags=all=-dwarf=false", "-ldflags=-s -w "+versionFlags(), "-o", out,
		"go.etcd.io/etcd/server/v3", "k8s.io/kubernetes/cmd/"+APIServer, "k8s.io/kubernetes/cmd/"+ControllerManager)
	cmd.Dir = scratch
	// The user's settings for their own code, such as -race or another target,
	// do not apply. A killed go leaves its work directory, so that goes in scratch.
	cmd.Env = append(os.Environ(), "GOFLAGS=", "GOWORK=off", "CGO_ENABLED=0",
		"GOOS="+runtime.GOOS, "GOARCH="+runtime.GOARCH, "GOTMPDIR="+scratch)
	if err := task.run(ctx, cmd); err != nil {
		return err
	}
	// Go names etcd after its package.
	return os.Rename(filepath.Join(out, executable("server")), pathsIn(out)[Etcd])
}

// versionFlags stamps the version, which the API server reports and from
// which it derives its feature gates.
func versionFlags() string {
	parts := strings.Split(buildVersion, ".")
	var flags []string
	for _, pkg := range []string{"k8s.io/component-base/version", "k8s.io/client-go/pkg/version"} {
		flags = append(flags,
			"-X "+pkg+".gitVersion=v"+buildVersion,
			"-X "+pkg+".gitMajor="+parts[0],
			"-X "+pkg+".gitMinor="+parts[1])
	}
	return strings.Join(flags, " ")
}
