package binaries

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/term"

	"github.com/segue-project/segue/composition/sandbox/internal/process"
)

const (
	terminalInterval = 250 * time.Millisecond
	logInterval      = 20 * time.Second
	clearLine        = "\r\x1b[K"
)

// task shows that slow work is going on, with its age and the last line that
// its command printed: on one live line on a terminal, and else now and then.
type task struct {
	out     io.Writer
	title   string
	started time.Time
	stop    chan struct{}
	ticking sync.WaitGroup

	mu     sync.Mutex
	output []byte
}

func startTask(out io.Writer, title string) *task {
	t := &task{out: out, title: title, started: time.Now(), stop: make(chan struct{})}
	interval := terminalInterval
	if t.terminalWidth() == 0 {
		interval = logInterval
		fmt.Fprintf(out, "%s...\n", title)
	}
	t.ticking.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				t.show()
			case <-t.stop:
				return
			}
		}
	})
	return t
}

// run runs a command as part of the task. Its error ends with the last of the
// command's output.
func (t *task) run(ctx context.Context, cmd *exec.Cmd) error {
	t.mu.Lock()
	t.output = nil
	t.mu.Unlock()
	cmd.Stdout, cmd.Stderr = t, t
	// Bounds the wait for descendants that hold the output open.
	cmd.WaitDelay = 5 * time.Second
	err := process.Run(ctx, cmd)
	if err == nil || ctx.Err() != nil {
		return err
	}
	return fmt.Errorf("%s %s: %w\n%s", filepath.Base(cmd.Path), cmd.Args[1], err, process.Tail(string(t.output)))
}

// Write takes the output of the running command.
func (t *task) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.output = append(t.output, p...)
	return len(p), nil
}

func (t *task) finish(err error) {
	close(t.stop)
	t.ticking.Wait()
	if t.terminalWidth() > 0 {
		fmt.Fprint(t.out, clearLine)
	}
	outcome := "done in"
	if err != nil {
		outcome = "stopped after"
	}
	fmt.Fprintf(t.out, "%s: %s %s\n", t.title, outcome, t.age())
}

func (t *task) show() {
	line := []rune(strings.TrimSpace(fmt.Sprintf("%s (%s) %s", t.title, t.age(), t.lastLine())))
	if width := t.terminalWidth(); width > 0 {
		// A line that wraps cannot be overwritten.
		fmt.Fprint(t.out, clearLine, string(line[:min(len(line), width-1)]))
		return
	}
	fmt.Fprintln(t.out, string(line))
}

func (t *task) lastLine() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	output := bytes.TrimSpace(t.output)
	line := output[bytes.LastIndexAny(output, "\r\n")+1:]
	return strings.Join(strings.FieldsFunc(string(line), func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r)
	}), " ")
}

func (t *task) age() time.Duration { return time.Since(t.started).Round(time.Second) }

// terminalWidth is 0 unless the task writes to a terminal.
func (t *task) terminalWidth() int {
	file, ok := t.out.(*os.File)
	if !ok {
		return 0
	}
	width, _, err := term.GetSize(int(file.Fd()))
	if err != nil {
		return 0
	}
	return width
}
