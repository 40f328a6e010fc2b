package gotemplate

import (
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"text/template"
	"time"
)

// durationFuncs are Helm's duration functions. All but mustToDuration treat an invalid
// duration as zero.
var durationFuncs = template.FuncMap{
	"mustToDuration":       toDuration,
	"durationNanoseconds":  func(v any) int64 { return orZero(v).Nanoseconds() },
	"durationMicroseconds": func(v any) int64 { return orZero(v).Microseconds() },
	"durationMilliseconds": func(v any) int64 { return orZero(v).Milliseconds() },
	"durationSeconds":      func(v any) float64 { return orZero(v).Seconds() },
	"durationMinutes":      func(v any) float64 { return orZero(v).Minutes() },
	"durationHours":        func(v any) float64 { return orZero(v).Hours() },
	"durationDays":         func(v any) float64 { return orZero(v).Hours() / 24 },
	"durationWeeks":        func(v any) float64 { return orZero(v).Hours() / 24 / 7 },
	"durationRoundTo":      func(v, unit any) time.Duration { return orZero(v).Round(orZero(unit)) },
	"durationTruncateTo":   func(v, unit any) time.Duration { return orZero(v).Truncate(orZero(unit)) },
}

func orZero(value any) time.Duration {
	duration, _ := toDuration(value)
	return duration
}

// toDuration reads text such as 1h30m, or a number of seconds.
func toDuration(value any) (time.Duration, error) {
	if duration, ok := value.(time.Duration); ok {
		return duration, nil
	}
	seconds := math.NaN()
	switch v := reflect.ValueOf(value); {
	case v.CanInt():
		return time.ParseDuration(strconv.FormatInt(v.Int(), 10) + "s")
	case v.CanFloat():
		seconds = v.Float()
	case v.Kind() == reflect.String:
		text := strings.TrimSpace(v.String())
		if duration, err := time.ParseDuration(text); err == nil {
			return duration, nil
		}
		if number, err := strconv.ParseFloat(text, 64); err == nil {
			seconds = number
		}
	}
	if nanoseconds := seconds * float64(time.Second); math.Abs(nanoseconds) < math.MaxInt64 {
		return time.Duration(nanoseconds), nil
	}
	return 0, fmt.Errorf("this %T is no duration: write one such as 1h30m, or a number of seconds", value)
}
