package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"
)

// exitInterrupted is what a shell reports for a command that Ctrl-C ended.
const exitInterrupted = 130

// exitError ends the command with a code of its choice.
type exitError struct {
	code int
	err  error
}

// exitWith returns an error that sets the exit code. With a nil err nothing is printed.
func exitWith(code int, err error) error { return exitError{code, err} }

func (e exitError) Unwrap() error { return e.err }

func (e exitError) Error() string {
	if e.err == nil {
		return "exit code " + strconv.Itoa(e.code)
	}
	return e.err.Error()
}

const failureCodeKey = "segue/failure-code"

// failWith sets the exit code for every failure of a command, including errors in its
// flags and arguments. The default is 1, and exitWith overrides both.
func failWith(cmd *cobra.Command, code int) {
	if cmd.Annotations == nil {
		cmd.Annotations = map[string]string{}
	}
	cmd.Annotations[failureCodeKey] = strconv.Itoa(code)
}

// report prints how a command failed, and returns the exit code.
func report(ctx context.Context, stderr io.Writer, cmd *cobra.Command, err error) int {
	if err == nil {
		return 0
	}
	code := 1
	own, parseErr := strconv.Atoi(cmd.Annotations[failureCodeKey])
	if parseErr == nil {
		code = own
	}
	if chosen, ok := errors.AsType[exitError](err); ok {
		code = chosen.code
		if chosen.err == nil {
			return code
		}
	} else if ctx.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx))) {
		code, err = exitInterrupted, errors.New("interrupted")
	}
	fmt.Fprintln(stderr, "segue:", err)
	return code
}
