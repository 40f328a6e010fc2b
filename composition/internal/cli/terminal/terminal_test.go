package terminal

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestBarIsFullOrEmptyOnlyAtTheEnds(t *testing.T) {
	for _, tc := range []struct{ done, total, filled int }{{0, 5, 0}, {1, 1000, 1}, {2, 4, 12}, {999, 1000, 23}, {5, 5, 24}, {7, 5, 24}, {0, 0, 24}} {
		NewWithT(t).Expect(Bar(tc.done, tc.total)).To(And(HaveLen(barWidth+2), HavePrefix("["+strings.Repeat("#", tc.filled)), Not(ContainSubstring(strings.Repeat("#", tc.filled+1)))), "%+v", tc)
	}
}

func TestScreen(t *testing.T) {
	for name, tc := range map[string]struct {
		size   func() (int, int)
		frames []string
		want   string
	}{
		"a file gets each new frame": {nil, []string{"a\n", "a\n", "b\n"}, "a\n\nb\n"},
		"wrapped lines are erased":   {func() (int, int) { return 4, 24 }, []string{"123456\n\x1b[31m1234\x1b[0m\n", "b\n"}, "123456\n\x1b[31m1234\x1b[0m\n\x1b[3A\r\x1b[Jb\n"},
		"no further than the top":    {func() (int, int) { return 80, 3 }, []string{"1\n2\n3\n4\n", ""}, "1\n2\n3\n4\n\x1b[2A\r\x1b[J"},
	} {
		var out strings.Builder
		screen := &Screen{out: &out, size: tc.size}
		for _, frame := range tc.frames {
			screen.Draw(frame)
		}
		NewWithT(t).Expect(out.String()).To(Equal(tc.want), name)
	}
}

func TestAFileGetsNoColourAndNoProgress(t *testing.T) {
	var out strings.Builder
	progress := NewProgress(&out, "Reading", 2)
	progress.Add(1)
	progress.Close()
	NewWithT(t).Expect(out.String() + StyleOf(&out).Red("x")).To(Equal("x"))
}

func TestTableAlignsColouredCells(t *testing.T) {
	red := Style{Colour: true}.Red("ü")
	NewWithT(t).Expect(Table([][]string{{"ONE", "TWO"}, {red, "b", "c"}})).To(Equal("ONE  TWO\n" + red + "    b    c\n"))
}

func TestOthersTextCannotMoveTheCursor(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Harmless("a\x1b[2K\r\u009b\tb\n")).To(Equal("a\uFFFD[2K\uFFFD\uFFFD\tb\n"))
	g.Expect(Line("a\n  b\x1b")).To(Equal("a b\uFFFD"))
}

func TestCut(t *testing.T) {
	for text, want := range map[string]string{
		"abcd\nabcde\n":         "abcd\nabc…\n",
		"a\x1b[31mbcdef\x1b[0m": "a\x1b[31mbc\x1b[0m…",
		"日本語":                   "日…",
	} {
		NewWithT(t).Expect(Cut(text, 4)).To(Equal(want))
	}
}
