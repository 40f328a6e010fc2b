package builtin

import (
	"errors"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/segue-project/segue/expanders/jinja2/internal/value"
)

const decimalDigits = `[0-9](_?[0-9])*`

var floatText = regexp.MustCompile(`^[-+]?(inf|infinity|nan|(` +
	decimalDigits + `(\.(` + decimalDigits + `)?)?|\.` + decimalDigits + `)(e[-+]?` + decimalDigits + `)?)$`)

// numeral prepares text for parsing: no space around it, lower case, and the
// digits of every script as ASCII.
func numeral(rt *value.Runtime, s string) string {
	rt.Step(len(s))
	return strings.Map(func(r rune) rune {
		if r <= unicode.MaxASCII {
			return unicode.ToLower(r)
		}
		if !unicode.IsDigit(r) {
			return r
		}
		// Unicode keeps each script's digits together, from zero to nine.
		zero := r
		for unicode.IsDigit(zero - 1) {
			zero--
		}
		return '0' + (r-zero)%10
	}, strings.TrimFunc(s, value.IsSpace))
}

// parseFloat is Python's float(v).
func parseFloat(rt *value.Runtime, v any) (float64, bool) {
	s, ok := value.AsString(value.Defined(v))
	if !ok {
		return value.AsFloat(v)
	}
	s = numeral(rt, s)
	if !floatText.MatchString(s) {
		return 0, false
	}
	if strings.HasSuffix(s, "nan") {
		return math.NaN(), true
	}
	// The only possible error is one of range, for which infinity is the answer.
	f, _ := strconv.ParseFloat(strings.ReplaceAll(s, "_", ""), 64)
	return f, true
}

// parseInt is Python's int(s, base), for a numeral.
func parseInt(s string, base int64) (int64, bool) {
	sign := ""
	if strings.HasPrefix(s, "-") || strings.HasPrefix(s, "+") {
		sign, s = s[:1], s[1:]
	}
	prefixed := map[string]int64{"0b": 2, "0o": 8, "0x": 16}[s[:min(2, len(s))]]
	switch {
	case prefixed != 0 && (base == 0 || base == prefixed):
		base = prefixed
		s = strings.TrimPrefix(s[2:], "_")
	case base == 0 && !strings.HasPrefix(s, "0"):
		base = 10
	}
	if base < 2 || base > 36 {
		return 0, false
	}
	digits := "0123456789abcdefghijklmnopqrstuvwxyz"[:base]
	for group := range strings.SplitSeq(s, "_") {
		if group == "" || strings.Trim(group, digits) != "" {
			return 0, false
		}
	}
	n, err := strconv.ParseInt(sign+strings.ReplaceAll(s, "_", ""), int(base), 64)
	if errors.Is(err, strconv.ErrRange) {
		panic(value.Failf("integer overflow: the number does not fit in 64 bits; keep it as text"))
	}
	return n, err == nil
}

func toInt(rt *value.Runtime, v any, args bound) any {
	if n, ok := value.AsInt(v); ok {
		return n
	}
	s, isText := value.AsString(v)
	if base, ok := value.AsInt(args[1]); ok && isText {
		if n, ok := parseInt(numeral(rt, s), base); ok {
			return n
		}
	}
	f, ok := parseFloat(rt, v)
	if !ok || math.IsNaN(f) || isText && math.IsInf(f, 0) {
		return args[0]
	}
	return value.Truncate(f)
}

func toFloat(rt *value.Runtime, v any, args bound) any {
	if f, ok := parseFloat(rt, v); ok {
		return f
	}
	return args[0]
}

func abs(_ *value.Runtime, v any, _ bound) any {
	return value.Signed(v, math.Signbit(value.NeedFloat(v, "the value for abs")))
}

func round(rt *value.Runtime, v any, args bound) any {
	value.NeedFloat(v, "the value to round")
	method, _ := value.AsString(args[1])
	switch method {
	case "common":
		return roundHalfEven(rt, v, value.NeedInt(args[0], "the precision"))
	case "ceil", "floor":
		scale := rt.Power(int64(10), args[0])
		scaled := rt.Multiply(v, scale)
		if f, ok := scaled.(float64); ok && method == "ceil" {
			scaled = value.Truncate(math.Ceil(f))
		} else if ok {
			scaled = value.Truncate(math.Floor(f))
		}
		return rt.Divide(scaled, scale)
	default:
		panic(value.Failf(`the method of round must be "common", "ceil" or "floor"`))
	}
}

// roundHalfEven rounds the exact value of a number, which keeps its type.
func roundHalfEven(rt *value.Runtime, v any, precision int64) any {
	// No float has a digit that counts beyond this many places.
	const places = 400
	precision = max(-places, min(precision, places))
	rt.Step(10)
	exact := new(big.Rat)
	n, isInt := value.AsInt(v)
	f, _ := value.AsFloat(v)
	switch {
	case isInt && precision >= 0:
		return n
	case isInt:
		exact.SetInt64(n)
	case precision >= 0:
		// What FormatFloat writes always parses.
		rounded, _ := strconv.ParseFloat(strconv.FormatFloat(f, 'f', int(precision), 64), 64)
		return rounded
	case exact.SetFloat64(f) == nil:
		return f
	}
	unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(-precision), nil)
	divisor := new(big.Int).Mul(unit, exact.Denom())
	units, rest := new(big.Int).DivMod(exact.Num(), divisor, new(big.Int))
	if half := rest.Lsh(rest, 1).Cmp(divisor); half > 0 || half == 0 && units.Bit(0) == 1 {
		units.Add(units, big.NewInt(1))
	}
	units.Mul(units, unit)
	if isInt && units.IsInt64() {
		return units.Int64()
	}
	rounded, _ := units.Float64()
	if isInt || math.IsInf(rounded, 0) {
		panic(value.Failf("overflow: the rounded number does not fit in 64 bits"))
	}
	return math.Copysign(rounded, f)
}

func fileSize(rt *value.Runtime, v any, args bound) any {
	size, ok := parseFloat(rt, v)
	if !ok {
		panic(value.Failf("filesizeformat needs a number, not %s", value.TypeName(v)))
	}
	base, prefixes, suffix := 1000.0, "kMGTPEZY", "B"
	if value.Truth(args[0]) {
		base = 1024
		prefixes = "KMGTPEZY"
		suffix = "iB"
	}
	if size == 1 {
		return "1 Byte"
	}
	if size < base {
		return rt.Str(value.Truncate(size)) + " Bytes"
	}
	i, unit := 0, base*base
	for ; size >= unit && i < len(prefixes)-1; i++ {
		unit *= base
	}
	return rt.Str(rt.Modulo("%.1f ", base*size/unit)) + prefixes[i:i+1] + suffix
}
