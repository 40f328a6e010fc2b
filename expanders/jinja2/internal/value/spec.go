package value

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// spec says how to lay out one value. Both % and str.format reduce to it.
type spec struct {
	fill      string
	align     byte
	sign      string
	alternate bool
	grouping  string
	width     int64
	// precision is negative when there is none.
	precision int64
	// verb is zero when there is none.
	verb byte
	// positiveZero drops the sign of a float that rounds to zero.
	positiveZero bool
}

var specPattern = regexp.MustCompile(`^(?s:(.)?([<>=^]))?([-+ ])?(z)?(#)?(0)?([0-9]+)?([,_])?(?:\.([0-9]+))?([a-zA-Z%])?$`)

// parseCount reads digits. A number too large to hold becomes the largest,
// which no limit admits.
func parseCount(digits string) int64 {
	n, _ := strconv.ParseInt(digits, 10, 64)
	return n
}

// formatSpec is Python's format(v, text).
func (rt *Runtime) formatSpec(v any, text string) string {
	if text == "" {
		return rt.Str(v)
	}
	rt.Step(len(text))
	misfit := func() *Failure { return Failf("the format %s does not suit %s", Quoted(text), TypeName(v)) }
	m := specPattern.FindStringSubmatch(text)
	if m == nil {
		panic(misfit())
	}
	s, isText := AsString(v)
	sp := specOf(m, isText)
	verbIn := func(verbs string) bool { return sp.verb == 0 || strings.IndexByte(verbs, sp.verb) >= 0 }
	n, isInt := AsInt(v)
	f, isNumber := AsFloat(v)
	switch {
	case isText:
		if m[3]+m[4]+m[5]+m[8] != "" || sp.align == '=' || !verbIn("s") {
			panic(misfit())
		}
		return rt.layOutText(s, sp)
	case sp.grouping != "" && strings.ContainsAny(m[10], "cn"), sp.grouping == "," && strings.ContainsAny(m[10], "boxX"):
		panic(misfit())
	case isInt && verbIn("bcdnoxX"):
		if m[4]+m[9] != "" || sp.verb == 'c' && m[3]+m[5] != "" {
			panic(misfit())
		}
		return rt.layOutInt(n, sp)
	case isNumber && verbIn("eEfFgGn%"):
		return rt.layOutFloat(f, sp)
	default:
		panic(misfit())
	}
}

// specOf builds a spec from a match of specPattern.
func specOf(m []string, isText bool) spec {
	sp := spec{
		fill: " ", align: '>', sign: strings.TrimPrefix(m[3], "-"), positiveZero: m[4] != "",
		alternate: m[5] != "", width: parseCount(m[7]), grouping: m[8], precision: -1,
	}
	if m[6] != "" {
		sp.fill = "0"
		sp.align = '='
	}
	if isText {
		sp.align = '<'
	}
	if m[1] != "" {
		sp.fill = m[1]
	}
	if m[2] != "" {
		sp.align = m[2][0]
	}
	if m[9] != "" {
		sp.precision = parseCount(m[9])
	}
	if m[10] != "" {
		sp.verb = m[10][0]
	}
	return sp
}

func (rt *Runtime) layOutText(s string, sp spec) string {
	if sp.precision >= 0 {
		s = Substring(s, 0, sp.precision)
	}
	return rt.Pad(s, sp.width, sp.fill, sp.align)
}

func (rt *Runtime) layOutInt(n int64, sp spec) string {
	base, groupSize := 10, 4
	switch sp.verb {
	case 'c':
		if n < 0 || n > unicode.MaxRune || !utf8.ValidRune(rune(n)) {
			panic(Failf("%d is not the code of a character", n))
		}
		return rt.Pad(string(rune(n)), sp.width, sp.fill, sp.align)
	case 'b':
		base = 2
	case 'o':
		base = 8
	case 'x', 'X':
		base = 16
	default:
		groupSize = 3
	}
	digits := rt.Pad(strings.TrimPrefix(strconv.FormatInt(n, base), "-"), sp.precision, "0", '>')
	if sp.verb == 'X' {
		digits = strings.ToUpper(digits)
	}
	if n < 0 {
		sp.sign = "-"
	}
	if sp.alternate && base != 10 {
		sp.sign += "0" + string(sp.verb)
	}
	return rt.layOutNumber(digits, "", groupSize, sp)
}

func (rt *Runtime) layOutFloat(f float64, sp spec) string {
	rt.Allocate(sp.precision, 2)
	suffix := ""
	if sp.verb == '%' {
		f *= 100
		sp.verb = 'f'
		suffix = "%"
	}
	text := floatDigits(math.Abs(f), sp)
	mantissa, _, _ := strings.Cut(text, "e")
	dropSign := sp.positiveZero && strings.Trim(mantissa, "0.") == ""
	if math.Signbit(f) && !math.IsNaN(f) && !dropSign {
		sp.sign = "-"
	}
	if unicode.IsUpper(rune(sp.verb)) {
		text = strings.ToUpper(text)
	}
	rest := strings.TrimLeft(text, "0123456789")
	return rt.layOutNumber(text[:len(text)-len(rest)], rest+suffix, 3, sp)
}

// floatDigits formats a float that is not negative.
func floatDigits(f float64, sp spec) string {
	precision := int(sp.precision)
	if precision < 0 {
		precision = 6
	}
	var text string
	switch verb := byte(unicode.ToLower(rune(sp.verb))); {
	case !isFinite(f):
		return FormatFloat(f)
	case verb == 0 && sp.precision < 0:
		text = FormatFloat(f)
	case verb == 'e' || verb == 'f':
		text = strconv.FormatFloat(f, verb, precision, 64)
	default:
		text = significantDigits(f, max(precision, 1), sp)
	}
	if sp.alternate && !strings.Contains(text, ".") {
		end := strings.IndexByte(text+"e", 'e')
		text = text[:end] + "." + text[end:]
	}
	return text
}

// significantDigits is the verb g, or no verb with a precision. The latter
// always shows a fraction, and so turns to an exponent one digit sooner.
func significantDigits(f float64, digits int, sp spec) string {
	mantissa, exponent, _ := strings.Cut(strconv.FormatFloat(f, 'e', digits-1, 64), "e")
	power, limit := int(parseCount(exponent)), digits
	if sp.verb == 0 {
		limit--
	}
	exponent = "e" + exponent
	if power >= -4 && power < limit {
		mantissa = strconv.FormatFloat(f, 'f', digits-1-power, 64)
		exponent = ""
	}
	if !sp.alternate && strings.Contains(mantissa, ".") {
		mantissa = strings.TrimSuffix(strings.TrimRight(mantissa, "0"), ".")
	}
	if sp.verb == 0 && exponent == "" && !strings.Contains(mantissa, ".") {
		mantissa += ".0"
	}
	return mantissa + exponent
}

// layOutNumber groups the whole digits and pads the number.
func (rt *Runtime) layOutNumber(whole, rest string, groupSize int, sp spec) string {
	if sp.grouping != "" && whole != "" {
		if room := sp.width - int64(len(sp.sign)+len(rest)); sp.fill == "0" && sp.align == '=' && room > 0 {
			whole = rt.Pad(whole, room-(room-1)/int64(groupSize+1), "0", '>')
		}
		b := rt.NewBuilder()
		first := (len(whole)-1)%groupSize + 1
		b.Add(whole[:first])
		for i := first; i < len(whole); i += groupSize {
			b.Add(sp.grouping, whole[i:i+groupSize])
		}
		whole = b.String()
	}
	if sp.align == '=' {
		return sp.sign + rt.Pad(whole+rest, sp.width-int64(len(sp.sign)), sp.fill, '>')
	}
	return rt.Pad(sp.sign+whole+rest, sp.width, sp.fill, sp.align)
}
