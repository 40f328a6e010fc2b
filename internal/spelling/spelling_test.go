package spelling

import "testing"

func TestDistance(t *testing.T) {
	for _, tc := range []struct {
		from, to string
		want     int
	}{
		{"", "", 0}, {"image", "IMAGE", 0}, {"imgae", "image", 1}, {"imag", "image", 1},
		{"größe", "grüße", 1}, {"", "port", 4}, {"host", "port", 2},
	} {
		if got, back := Distance(tc.from, tc.to), Distance(tc.to, tc.from); got != tc.want || back != tc.want {
			t.Errorf("%q and %q are %d and %d apart, want %d", tc.from, tc.to, got, back, tc.want)
		}
	}
}
