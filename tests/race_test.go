//go:build race

package tests

// With the race detector, the controller is built with it too.
var buildFlags = []string{"build", "-race"}
