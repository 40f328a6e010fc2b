package terminal

import (
	"fmt"
	"io"
	"strings"
	"sync"
)

const barWidth = 24

// Bar draws done out of total. It is full only when nothing is left, and empty
// only when nothing is done.
func Bar(done, total int) string {
	filled := barWidth
	if done < total {
		filled = max(done*barWidth/total, min(done, 1), 0)
	}
	return "[" + strings.Repeat("#", filled) + strings.Repeat("-", barWidth-filled) + "]"
}

// Progress is a bar that is drawn only on a terminal, and leaves nothing behind.
// Several goroutines may use it.
type Progress struct {
	mutex       sync.Mutex
	screen      *Screen
	label       string
	done, total int
}

// NewProgress starts a bar for total steps.
func NewProgress(out io.Writer, label string, total int) *Progress {
	progress := &Progress{label: label, total: total}
	if understandsEscapes(out) {
		progress.screen = NewScreen(out)
	}
	progress.Add(0)
	return progress
}

// Add counts steps as done.
func (p *Progress) Add(steps int) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.done += steps
	if p.screen != nil {
		p.screen.Draw(fmt.Sprintf("%s %s %d/%d\n", p.label, Bar(p.done, p.total), p.done, p.total))
	}
}

// Close erases the bar.
func (p *Progress) Close() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.screen != nil {
		p.screen.Draw("")
		p.screen = nil
	}
}
