package builtin

import (
	"slices"
	"strings"
	"unicode"

	"github.com/segue-project/segue/expanders/jinja2/internal/value"
)

// wrapper breaks lines where Python's textwrap does.
type wrapper struct {
	rt         *value.Runtime
	width      int
	breakWords bool
	hyphens    bool
}

func wordWrap(rt *value.Runtime, v any, args bound) any {
	s := value.NeedString(value.Defined(v), "the value to wrap")
	w := wrapper{rt, int(value.NeedInt(args[0], "the width")), value.Truth(args[1]), value.Truth(args[3])}
	separator := args[2]
	if separator == nil {
		separator = "\n"
	}
	value.NeedString(separator, "wrapstring")
	var paragraphs []any
	for line := range lines(s) {
		if w.width <= 0 {
			panic(value.Failf("the width for wordwrap must be positive"))
		}
		rt.AllocateItems(2)
		paragraphs = append(paragraphs, joinMethod(rt, separator, bound{value.ListOf(w.wrap(w.chunks(line)))}))
	}
	return joinMethod(rt, separator, bound{value.ListOf(paragraphs)})
}

func isBreakingSpace(r rune) bool { return r == ' ' || r >= '\t' && r <= '\r' }

// chunks splits a line into the runs of space and of text that stay together.
func (w wrapper) chunks(line string) [][]rune {
	w.rt.Allocate(int64(len(line)), 4)
	text := []rune(line)
	var chunks [][]rune
	for start, i := 0, 1; i <= len(text); i++ {
		w.rt.Step(1)
		if i == len(text) || isBreakingSpace(text[i-1]) != isBreakingSpace(text[i]) ||
			w.hyphens && breaksAtHyphen(text, start, i) {
			w.rt.AllocateItems(1)
			chunks = append(chunks, text[start:i])
			start = i
		}
	}
	return chunks
}

// breaksAtHyphen reports whether the chunk from start may end before text[i]:
// after the hyphen of a compound word, or on either side of a dash like "--".
func breaksAtHyphen(text []rune, start, i int) bool {
	at := func(j int) rune {
		if j < 0 || j >= len(text) {
			return 0
		}
		return text[j]
	}
	letter := func(j int) bool { return isWordRune(at(j)) && !unicode.IsDigit(at(j)) }
	dashEnd := func(j int) int {
		if !isWordRune(at(j-1)) && !strings.ContainsRune(`!"'&.,?`, at(j-1)) {
			return -1
		}
		end := j
		for at(end) == '-' {
			end++
		}
		if end-j < 2 || !isWordRune(at(end)) {
			return -1
		}
		return end
	}
	if at(i-1) != '-' {
		return dashEnd(i) >= 0
	}
	if at(i) == '-' {
		return false
	}
	wordBefore := letter(i-2) && (letter(i-3) || at(i-3) == '-' && letter(i-4))
	wordAfter := letter(i) && (letter(i+1) || at(i+1) == '-' && letter(i+2))
	return i-start > 1 && wordBefore && wordAfter || at(i-2) == '-' && dashEnd(start) == i
}

func (w wrapper) isBlank(chunk []rune) bool {
	return !slices.ContainsFunc(chunk, func(r rune) bool {
		w.rt.Step(1)
		return !value.IsSpace(r)
	})
}

func (w wrapper) wrap(chunks [][]rune) []any {
	var wrapped []any
	for len(chunks) > 0 {
		w.rt.Step(1)
		if len(wrapped) > 0 && w.isBlank(chunks[0]) {
			chunks = chunks[1:]
		}
		var line [][]rune
		room := w.width
		for len(chunks) > 0 && len(chunks[0]) <= room {
			room -= len(chunks[0])
			line = append(line, chunks[0])
			chunks = chunks[1:]
		}
		switch {
		case len(chunks) == 0 || len(chunks[0]) <= w.width:
		case w.breakWords:
			end := w.cutAt(chunks[0], room)
			line = append(line, chunks[0][:end])
			chunks[0] = chunks[0][end:]
		case len(line) == 0:
			line = append(line, chunks[0])
			chunks = chunks[1:]
		}
		if len(line) > 0 && w.isBlank(line[len(line)-1]) {
			line = line[:len(line)-1]
		}
		if len(line) > 0 {
			w.rt.AllocateItems(1)
			wrapped = append(wrapped, w.rt.Keep(string(slices.Concat(line...))))
		}
	}
	return wrapped
}

// cutAt says where to cut a word that no line can hold: after the last hyphen
// that fits, or else at the end of the line.
func (w wrapper) cutAt(word []rune, room int) int {
	for i := room - 1; w.hyphens && i > 0; i-- {
		if word[i] != '-' {
			continue
		}
		if slices.ContainsFunc(word[:i], func(r rune) bool { return r != '-' }) {
			return i + 1
		}
		break
	}
	return room
}
