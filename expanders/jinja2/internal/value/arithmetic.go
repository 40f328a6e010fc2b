package value

import (
	"math"
	"math/big"
	"slices"
	"strings"
)

func overflow() *Failure {
	return Failf("integer overflow: the result does not fit in 64 bits; use floats if it need not be exact")
}

func mismatch(op string, a, b any) *Failure {
	hint := ""
	_, aText := AsString(Defined(a))
	_, bText := AsString(Defined(b))
	if aText || bText {
		hint = ": join text with ~, or convert it with | int"
	}
	return Failf("cannot apply %s to %s and %s%s", op, TypeName(a), TypeName(b), hint)
}

func fitsInt(f float64) bool { return f >= -(1<<63) && f < 1<<63 }

// Truncate returns the integer part of f.
func Truncate(f float64) int64 {
	if !fitsInt(f) {
		panic(overflow())
	}
	return int64(f)
}

func addInt(a, b int64) int64 {
	sum := a + b
	if (sum > a) != (b > 0) {
		panic(overflow())
	}
	return sum
}

func subtractInt(a, b int64) int64 {
	difference := a - b
	if (difference < a) != (b > 0) {
		panic(overflow())
	}
	return difference
}

func multiplyInt(a, b int64) int64 {
	product := a * b
	if a != 0 && (product/a != b || a == -1 && b == math.MinInt64) {
		panic(overflow())
	}
	return product
}

func bothInts(a, b any) (x, y int64, ok bool) {
	x, xOK := AsInt(a)
	y, yOK := AsInt(b)
	return x, y, xOK && yOK
}

func bothFloats(op string, a, b any) (x, y float64) {
	x, xOK := AsFloat(a)
	y, yOK := AsFloat(b)
	if !xOK || !yOK {
		panic(mismatch(op, a, b))
	}
	return x, y
}

// Operator returns the function for an arithmetic operator.
func Operator(op string) func(rt *Runtime, a, b any) any { return operators[op] }

var operators = map[string]func(rt *Runtime, a, b any) any{
	"+": (*Runtime).Add, "-": subtract, "*": (*Runtime).Multiply, "/": (*Runtime).Divide,
	"//": floorDivide, "%": (*Runtime).Modulo, "**": (*Runtime).Power,
}

// Signed returns -v if negate is set, and else +v.
func Signed(v any, negate bool) any {
	if n, ok := AsInt(v); ok {
		if negate {
			return subtractInt(0, n)
		}
		return n
	}
	f := NeedFloat(v, "a value with a sign")
	if negate {
		return -f
	}
	return f
}

// Add returns a + b.
func (rt *Runtime) Add(a, b any) any {
	if x, y, ok := bothInts(a, b); ok {
		return addInt(x, y)
	}
	s, sOK := AsString(a)
	if t, tOK := AsString(b); sOK && tOK {
		if IsMarkup(a) || IsMarkup(b) {
			return Markup(rt.Concat(string(rt.Escape(a)), string(rt.Escape(b))))
		}
		return rt.Concat(s, t)
	}
	if x, y, ok := sameKindSequences(a, b); ok {
		rt.AllocateItems(1 + len(x) + len(y))
		return sequenceLike(a, slices.Concat(x, y))
	}
	x, y := bothFloats("+", a, b)
	return x + y
}

// Concat charges for and returns s + t.
func (rt *Runtime) Concat(s, t string) string {
	rt.AllocateText(len(s) + len(t))
	return s + t
}

func sequenceLike(model any, items []any) any {
	if _, ok := model.(*Tuple); ok {
		return &Tuple{Items: items}
	}
	return ListOf(items)
}

func subtract(_ *Runtime, a, b any) any {
	if x, y, ok := bothInts(a, b); ok {
		return subtractInt(x, y)
	}
	x, y := bothFloats("-", a, b)
	return x - y
}

// Multiply returns a * b.
func (rt *Runtime) Multiply(a, b any) any {
	if x, y, ok := bothInts(a, b); ok {
		return multiplyInt(x, y)
	}
	if _, ok := AsInt(a); ok && IsSequence(b) {
		a, b = b, a
	}
	if n, ok := AsInt(b); ok {
		if s, ok := AsString(a); ok {
			return Like(a, rt.Repeat(s, n))
		}
		if items, _, ok := sameKindSequences(a, a); ok {
			rt.AllocateItems(1)
			rt.Allocate(n, len(items)*itemSize)
			return sequenceLike(a, slices.Repeat(items, int(max(n, 0))))
		}
	}
	x, y := bothFloats("*", a, b)
	return x * y
}

// Repeat charges for and returns n copies of s.
func (rt *Runtime) Repeat(s string, n int64) string {
	rt.Allocate(n, len(s))
	return strings.Repeat(s, int(max(n, 0)))
}

func divisionOperands(op string, a, b any) (x, y float64) {
	x, y = bothFloats(op, a, b)
	if y == 0 {
		panic(Failf("division by zero"))
	}
	return x, y
}

// Divide returns a / b.
func (rt *Runtime) Divide(a, b any) any {
	x, y := divisionOperands("/", a, b)
	if m, n, ok := bothInts(a, b); ok && m != 0 && max(math.Abs(x), math.Abs(y)) >= 1<<53 {
		rt.Step(bigSteps)
		exact, _ := new(big.Rat).SetFrac(big.NewInt(m), big.NewInt(n)).Float64()
		return exact
	}
	return x / y
}

func floorDivide(_ *Runtime, a, b any) any {
	x, y := divisionOperands("//", a, b)
	if m, n, ok := bothInts(a, b); ok {
		switch {
		case n == -1:
			return subtractInt(0, m)
		case m%n != 0 && (m < 0) != (n < 0):
			return m/n - 1
		default:
			return m / n
		}
	}
	rest := math.Mod(x, y)
	quotient := (x - rest) / y
	if rest != 0 && (rest < 0) != (y < 0) {
		quotient--
	}
	if quotient == 0 {
		return math.Copysign(0, x/y)
	}
	return math.Round(quotient)
}

// Modulo returns a % b, which formats if a is a string.
func (rt *Runtime) Modulo(a, b any) any {
	if _, ok := AsString(a); ok {
		return rt.percent(a, b)
	}
	x, y := divisionOperands("%", a, b)
	if m, n, ok := bothInts(a, b); ok {
		return withSignOf(m%n, n)
	}
	if rest := math.Mod(x, y); rest != 0 {
		return withSignOf(rest, y)
	}
	return math.Copysign(0, y)
}

func withSignOf[T int64 | float64](rest, divisor T) T {
	if rest != 0 && (rest < 0) != (divisor < 0) {
		return rest + divisor
	}
	return rest
}

// Power returns a ** b.
func (rt *Runtime) Power(a, b any) any {
	if base, n, ok := bothInts(a, b); ok && n >= 0 {
		result := int64(1)
		for ; n > 0; n >>= 1 {
			if n&1 == 1 {
				result = multiplyInt(result, base)
			}
			if n > 1 {
				base = multiplyInt(base, base)
			}
		}
		return result
	}
	x, y := bothFloats("**", a, b)
	rough := math.Pow(x, y)
	switch {
	case !isFinite(x) || !isFinite(y):
		return rough
	case x == 0 && y < 0:
		panic(Failf("division by zero"))
	case math.IsNaN(rough):
		panic(Failf("a fractional power of a negative number is complex, which is not supported"))
	case math.IsInf(rough, 0):
		panic(Failf("the result of ** is too large for a float"))
	case rough == 0 || math.Abs(x) == 1:
		return rough
	}
	return math.Copysign(rt.roundedPower(math.Abs(x), y), rough)
}

func isFinite(f float64) bool { return !math.IsInf(f, 0) && !math.IsNaN(f) }

// bigSteps is the cost of one operation in extended precision.
const bigSteps = 20

// roundedPower returns the float nearest to x**y. math.Pow is often off in the
// last digit, and that digit is printed.
func (rt *Runtime) roundedPower(x, y float64) float64 {
	const precision = 192
	extended := func(f float64) *big.Float { return big.NewFloat(f).SetPrec(precision) }
	whole, fraction := math.Modf(math.Abs(y))
	result := extended(1)
	for n, square := uint64(whole), extended(x); n > 0; n >>= 1 {
		rt.Step(bigSteps)
		if n&1 == 1 {
			result.Mul(result, square)
		}
		square.Mul(square, square)
	}
	for root := extended(x); fraction > 0; {
		rt.Step(bigSteps)
		root.Sqrt(root)
		fraction *= 2
		if fraction >= 1 {
			result.Mul(result, root)
			fraction--
		}
	}
	if y < 0 {
		result.Quo(extended(1), result)
	}
	f, _ := result.Float64()
	return f
}
