package terminal

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// Screen shows one frame after another. On a terminal each replaces the one
// before it. Elsewhere each is printed if it differs from the one before it.
type Screen struct {
	out  io.Writer
	last string
	// size is nil if frames cannot be replaced.
	size func() (width, height int)
}

// NewScreen returns a Screen that writes to out.
func NewScreen(out io.Writer) *Screen {
	screen := &Screen{out: out}
	if understandsEscapes(out) {
		screen.size = func() (int, int) {
			width, height, err := term.GetSize(int(out.(*os.File).Fd()))
			if err != nil || width <= 0 || height <= 0 {
				return 80, 24
			}
			return width, height
		}
	}
	return screen
}

// Draw shows a frame, which is empty or ends in a newline.
func (s *Screen) Draw(frame string) {
	if frame == s.last {
		return
	}
	var erase string
	switch {
	case s.last == "":
	case s.size == nil:
		erase = "\n"
	default:
		// The cursor cannot go back to rows that have scrolled away.
		width, height := s.size()
		erase = fmt.Sprintf("\x1b[%dA\r\x1b[J", max(1, min(rows(s.last, width), height-1)))
	}
	fmt.Fprint(s.out, erase+frame)
	s.last = frame
}

func rows(frame string, width int) (n int) {
	for line := range strings.Lines(frame) {
		n += max(1, (columns(strings.TrimSuffix(line, "\n"))+width-1)/width)
	}
	return n
}
