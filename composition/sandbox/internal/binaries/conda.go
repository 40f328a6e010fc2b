package binaries

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
)

const condaVersion = "1.34.3"

var condaSource = source{
	directory: "conda-" + condaVersion,
	usable: func() error {
		_, err := condaClient()
		return err
	},
	install: installFromConda,
}

func condaClient() (string, error) {
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("to fetch them from conda-forge, put micromamba, mamba or conda on PATH")
}

// installFromConda creates an environment and keeps three of its programs,
// which need nothing else in it.
func installFromConda(ctx context.Context, scratch, out string, progress io.Writer) (err error) {
	client, err := condaClient()
	if err != nil {
		return err
	}
	task := startTask(progress, "Fetching Kubernetes "+condaVersion+" and etcd from conda-forge")
	defer func() { task.finish(err) }()

	prefix := filepath.Join(scratch, "env")
	create := exec.Command(client, "create", "--yes", "--prefix", prefix,
		"--override-channels", "--channel", "conda-forge", "kubernetes-server="+condaVersion, "etcd")
	create.Env = append(os.Environ(), "CONDA_REGISTER_ENVS=false")
	if err := task.run(ctx, create); err != nil {
		return err
	}
	for name, installed := range pathsIn(filepath.Join(prefix, "bin")) {
		if err := copyProgram(installed, pathsIn(out)[name]); err != nil {
			return fmt.Errorf("taking %s from the conda environment: %w", name, err)
		}
	}
	// Check that the copies run without the environment. If they do not, the caller can still
	// build them from source.
	if err := os.RemoveAll(prefix); err != nil {
		return err
	}
	for _, path := range pathsIn(out) {
		if err := task.run(ctx, exec.Command(path, "--version")); err != nil {
			return err
		}
	}
	return nil
}

// copyProgram copies rather than moves, because the original may be a link
// into conda's package cache, which "conda clean" empties.
func copyProgram(from, to string) error {
	src, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = src.Close() }()
	dst, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(dst, src)
	return errors.Join(err, dst.Close())
}
