package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/segue-project/segue/composition/internal/cli/cluster"
)

// watchFlags are the flags of a command that can follow what it shows.
type watchFlags struct {
	watch   bool
	timeout time.Duration
}

func (f *watchFlags) addTo(cmd *cobra.Command, until string) {
	cmd.Flags().BoolVarP(&f.watch, "watch", "w", false, "follow changes until "+until)
	cmd.Flags().DurationVar(&f.timeout, "timeout", 0, "with --watch, fail after this `DURATION`, such as 5m")
}

// follow calls check once, or with --watch until it is done.
func (f *watchFlags) follow(ctx context.Context, c *cluster.Cluster, check func(context.Context, *cluster.Cluster) (bool, error)) error {
	switch {
	case f.timeout < 0:
		return errors.New("--timeout cannot be negative")
	case f.timeout > 0 && !f.watch:
		return errors.New("--timeout needs --watch")
	case !f.watch:
		_, err := check(ctx, c)
		return err
	case f.timeout > 0:
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, f.timeout, fmt.Errorf("still waiting after --timeout %s", f.timeout))
		defer cancel()
	}
	return c.Until(ctx, check)
}
