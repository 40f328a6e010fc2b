// Command demo shows the life of a facade in a sandbox: its graph of stages, an edit that
// ships while its cache is down, a prune, and its deletion along the graph. `make demo` runs
// it from the root of the repository.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	if len(os.Args) != 2 {
		return errors.New("give the path of the segue binary, or run make demo")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	heading("segue sandbox -f samples/service/composition.yaml")
	cluster, err := startSandbox(ctx, os.Args[1], "samples/service/composition.yaml")
	if err != nil {
		return err
	}
	defer func() {
		heading("Stopping the sandbox")
		err = errors.Join(err, cluster.stop())
	}()
	return tour(ctx, os.Args[1], cluster.kubeconfig, "samples/service/facade.yaml")
}

func heading(text string) { fmt.Printf("\n== %s\n", text) }
