package egress

import (
	"slices"
	"testing"
)

func TestLoopbackAddresses(t *testing.T) {
	for address, want := range map[string][]string{
		"127.0.0.1:443":             {"127.0.0.1:443"},
		"127.8.9.10:8443":           {"127.8.9.10:8443"},
		"[::1]:443":                 {"[::1]:443"},
		"LocalHost:9443":            {"127.0.0.1:9443", "[::1]:9443"},
		"192.0.2.1:443":             nil,
		"[2001:db8::1]:443":         nil,
		"[::ffff:192.0.2.1]:443":    nil,
		"0.0.0.0:443":               nil,
		"example.com:443":           nil,
		"localhost.example.com:443": nil,
		"127.0.0.1.example.com:443": nil,
		":443":                      nil,
		"127.0.0.1":                 nil,
		"":                          nil,
	} {
		if got := loopbackAddresses(address); !slices.Equal(got, want) {
			t.Errorf("loopbackAddresses(%q) = %q, want %q", address, got, want)
		}
	}
}
