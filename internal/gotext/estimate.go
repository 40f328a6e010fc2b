package gotext

import (
	"fmt"
	"math"
	"reflect"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"

	"github.com/segue-project/segue/internal/limits"
)

// searchSteps bounds the size of a pattern times the length of the text. A
// search cannot be interrupted, and takes about that many steps at worst.
const searchSteps = 1 << 28

var errSearch = fmt.Errorf("the pattern and the text are too large to search within the time limit of %s", limits.RenderTime)

// estimatorOf returns a function's estimate, or nil if its result is at most a
// few times its arguments. Estimates are floats, so that they cannot overflow.
func estimatorOf(name string) func([]any) (float64, error) {
	name = strings.ToLower(strings.TrimPrefix(name, "must"))
	switch name {
	case "regexmatch", "regexfind", "regexfindall", "regexsplit", "regexreplaceall", "regexreplaceallliteral":
		return func(args []any) (float64, error) { return regexBytes(name, args) }
	case "trimall":
		return func(args []any) (float64, error) {
			if length(args[0])*length(args[1]) > searchSteps {
				return 0, errSearch
			}
			return 0, nil
		}
	case "toyaml", "toyamlpretty":
		return writtenBytes(yamlNodeBytes)
	case "tojson", "toprettyjson", "torawjson", "totoml", "quote", "html", "js":
		return writtenBytes(0)
	case "dict":
		return dictBytes
	}
	estimate, ok := estimates[name]
	if !ok {
		return nil
	}
	return func(args []any) (float64, error) { return estimate(args), nil }
}

// estimates is keyed by a function's name in lower case, without "must".
var estimates = map[string]func(args []any) float64{
	"until":     func(a []any) float64 { return 8 * math.Abs(number(a[0])) },
	"untilstep": func(a []any) float64 { return 8 * steps(a[0].(int), a[1].(int), a[2].(int)) },
	"seq":       seqBytes,
	"repeat":    func(a []any) float64 { return number(a[0]) * length(a[1]) },
	"indent":    indentBytes,
	"nindent":   indentBytes,
	"replace":   func(a []any) float64 { return length(a[2]) + count(a[2], a[0])*(length(a[1])-length(a[0])) },
	"wrapwith": func(a []any) float64 {
		// Two lines in a row are together longer than the width.
		return length(a[2]) + (2*length(a[2])/max(number(a[0]), 1)+1)*length(a[1])
	},
	"join":          func(a []any) float64 { return length(a[0]) * items(a[1]) },
	"split":         func(a []any) float64 { return count(a[1], a[0]) * entryBytes },
	"splitlist":     func(a []any) float64 { return count(a[1], a[0]) * itemBytes },
	"splitn":        splitnBytes,
	"randalpha":     randomBytes,
	"randalphanum":  randomBytes,
	"randascii":     randomBytes,
	"randnumeric":   randomBytes,
	"randbytes":     func(a []any) float64 { return number(a[0]) * 4 / 3 },
	"printf":        printfBytes,
	"concat":        joinedBytes,
	"keys":          joinedBytes,
	"fromyaml":      decodedBytes,
	"fromyamlarray": decodedBytes,
	"fromjson":      decodedBytes,
	"fromjsonarray": decodedBytes,
	"fromtoml":      tomlBytes,
	// A version or a constraint is matched by large regular expressions.
	"semver":        func(a []any) float64 { return length(a[0]) * 1024 },
	"semvercompare": func(a []any) float64 { return (length(a[0]) + length(a[1])) * 1024 },
}

func number(arg any) float64      { return float64(arg.(int)) }
func length(arg any) float64      { return float64(len(arg.(string))) }
func count(text, sep any) float64 { return float64(strings.Count(text.(string), sep.(string))) }

func items(arg any) float64 {
	if v := reflect.ValueOf(arg); v.Kind() == reflect.Slice || v.Kind() == reflect.Array || v.Kind() == reflect.Map {
		return float64(v.Len())
	}
	return 0
}

// steps counts the rounds of sprig's loop, which never ends if its counter overflows.
func steps(start, stop, step int) float64 {
	switch {
	case step > 0 && start < stop:
		if stop-1 > math.MaxInt-step {
			return math.Inf(1)
		}
		return float64(uint(stop-start)) / float64(step)
	case step < 0 && start > stop:
		if stop+1 < math.MinInt-step {
			return math.Inf(1)
		}
		return float64(uint(start-stop)) / -float64(step)
	}
	return 0
}

func seqBytes(args []any) float64 {
	if len(args) == 0 || len(args) > 3 {
		return 0
	}
	start, end, direction := 1, args[len(args)-1].(int), 1
	if len(args) > 1 {
		start = args[0].(int)
	}
	if end < start {
		direction = -1
	}
	step := direction
	if len(args) == 3 {
		step = args[1].(int)
	}
	return steps(start, end+direction, step) * 2 * itemBytes
}

func indentBytes(args []any) float64 {
	return length(args[1]) + number(args[0])*(count(args[1], "\n")+1)
}

func splitnBytes(args []any) float64 {
	if parts := number(args[1]); parts >= 0 {
		// strings.SplitN makes room for as many parts as are asked for.
		return min(parts, length(args[2])) * entryBytes
	}
	return count(args[2], args[0]) * entryBytes
}

// randomBytes is high because each character takes several reads of crypto/rand.
func randomBytes(args []any) float64 { return number(args[0]) * 64 }

func joinedBytes(args []any) (bytes float64) {
	for _, arg := range args {
		bytes += items(arg) * itemBytes
	}
	return bytes
}

// dictBytes measures the keys, which are printed.
func dictBytes(args []any) (float64, error) {
	var size extent
	for i := 0; i < len(args); i += 2 {
		if err := size.add(args[i]); err != nil {
			return 0, err
		}
	}
	return float64(size.bytes), nil
}

// yamlNodeBytes is high because the YAML writers keep an event for every node to the end.
const yamlNodeBytes = 128

func writtenBytes(perNode int) func([]any) (float64, error) {
	return func(args []any) (float64, error) {
		size := extent{escaping: true}
		for _, arg := range args {
			if err := size.add(arg); err != nil {
				return 0, err
			}
		}
		return float64(max(size.bytes, size.nodes*perNode)), nil
	}
}

func decodedBytes(args []any) float64 {
	bytes := length(args[0])
	for _, mark := range []string{",", ":", "- ", "-\n", "? ", "[", "{"} {
		bytes += count(args[0], mark) * 2 * itemBytes
	}
	return bytes
}

// tomlBytes allows for the decoder keeping the whole path of every nested key.
func tomlBytes(args []any) float64 {
	bytes := decodedBytes(args)
	for line := range strings.Lines(args[0].(string)) {
		depth := count(line, ".") + count(line, "{")
		bytes += (depth*depth + 1) * itemBytes
	}
	return bytes
}

var (
	verbFlags = regexp.MustCompile(`%[-+# 0-9.*\[\]]+`)
	digits    = regexp.MustCompile(`[0-9]+`)
)

// printfBytes allows for a width applying to each item of a list, and for an
// index using one argument many times.
func printfBytes(args []any) float64 {
	// widest is the most that fmt accepts from an argument.
	const widest = 1e6
	verbs := verbFlags.FindAllString(args[0].(string), limits.RenderBytes/entryBytes+1)
	if len(verbs) == 0 {
		return 0
	}
	var size extent
	var star float64
	for _, arg := range args[1:] {
		if size.add(arg) != nil {
			return math.Inf(1)
		}
		if v := reflect.ValueOf(arg); v.CanInt() {
			star = max(star, min(math.Abs(float64(v.Int())), widest))
		} else if v.CanUint() {
			star = max(star, min(float64(v.Uint()), widest))
		}
	}
	bytes, leaves := float64(len(verbs)*entryBytes), float64(max(size.nodes-len(args)+2, 1))
	for _, flags := range verbs {
		width := count(flags, "*") * star
		for _, text := range digits.FindAllString(flags, -1) {
			n, _ := strconv.ParseFloat(text, 64)
			width += n
		}
		bytes += width * leaves
		if strings.Contains(flags, "[") {
			bytes += float64(size.bytes)
		}
	}
	return bytes
}

func regexBytes(name string, args []any) (float64, error) {
	// longestPattern keeps the parsing of a pattern short.
	const longestPattern = 64 << 10
	pattern, text := args[0].(string), args[1].(string)
	if len(pattern) > longestPattern {
		return 0, errSearch
	}
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return 0, nil //nolint:nilerr // Each function has its own answer to a bad pattern.
	}
	size := patternSize(parsed)
	if name == "regexreplaceall" {
		// Every thread of the search carries all the groups.
		size *= float64(1 + parsed.MaxCap()/16)
	}
	if size*max(length(text), 1024) > searchSteps {
		return 0, errSearch
	}
	var perMatch, perByte float64
	switch name {
	case "regexmatch", "regexfind":
		return 0, nil
	case "regexfindall", "regexsplit":
		perMatch = entryBytes
	case "regexreplaceall":
		perMatch = length(args[2])
		perByte = count(args[2], "$")
	default:
		perMatch = length(args[2])
	}
	if worst := (length(text) + 1) * (1 + perMatch + perByte); worst <= limits.RenderBytes {
		return worst, nil
	}
	bytes := length(text)
	regexp.MustCompile(pattern).ReplaceAllStringFunc(text, func(match string) string {
		bytes += perMatch + (perByte-1)*float64(len(match))
		return ""
	})
	return bytes, nil
}

// patternSize is about the number of instructions that a pattern compiles to.
func patternSize(pattern *syntax.Regexp) float64 {
	size := 1.0
	if pattern.Op == syntax.OpLiteral {
		size = float64(len(pattern.Rune))
	}
	for _, sub := range pattern.Sub {
		size += patternSize(sub)
	}
	return size * float64(max(pattern.Min, pattern.Max, 1))
}
