package files

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	utf16 "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// wideEncodings are told apart as the YAML specification says: by a byte order
// mark, or else by the zero bytes of the first character.
var wideEncodings = []struct {
	mark, zeros string
	encoding    encoding.Encoding
}{
	{"\x00\x00\xfe\xff", "000x", utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)},
	{"\xff\xfe\x00\x00", "x000", utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)},
	{"\xfe\xff", "0x", utf16.UTF16(utf16.BigEndian, utf16.IgnoreBOM)},
	{"\xff\xfe", "x0", utf16.UTF16(utf16.LittleEndian, utf16.IgnoreBOM)},
}

var (
	lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	// Concatenated files have a byte order mark at the start of each part.
	byteOrderMarks = regexp.MustCompile(`(?m)^\x{FEFF}+`)
)

// decodeText returns a file's content as UTF-8 with "\n" between lines.
func decodeText(content []byte) (string, *lineError) {
	for _, wide := range wideEncodings {
		if bytes.HasPrefix(content, []byte(wide.mark)) || strings.HasPrefix(zerosAtStart(content), wide.zeros) {
			var err error
			content, err = wide.encoding.NewDecoder().Bytes(content)
			if err != nil {
				return "", &lineError{1, fmt.Sprintf("%v; save the file as UTF-8", err)}
			}
			break
		}
	}
	text := byteOrderMarks.ReplaceAllString(lineEnds.Replace(string(content)), "")

	for i, line := range strings.Split(text, "\n") {
		if !utf8.ValidString(line) {
			return "", &lineError{i + 1, "the text is not UTF-8 or UTF-16; save the file as UTF-8"}
		}
		at := strings.IndexFunc(line, func(r rune) bool { return r < ' ' && r != '\t' })
		if at >= 0 {
			return "", &lineError{i + 1, fmt.Sprintf("found the control character %U; remove it, or escape it in double quotes", line[at])}
		}
	}
	return text, nil
}

// zerosAtStart spells the first four bytes with "0" for a zero and "x" for any other.
func zerosAtStart(content []byte) string {
	pattern := []byte("xxxx")
	for i, b := range content[:min(len(content), len(pattern))] {
		if b == 0 {
			pattern[i] = '0'
		}
	}
	return string(pattern)
}

// lineAt returns the line of the first character, from offset on, that is not a space.
func lineAt(text string, offset int) int {
	rest := strings.TrimLeftFunc(text[offset:], unicode.IsSpace)
	return 1 + strings.Count(text[:len(text)-len(rest)], "\n")
}
