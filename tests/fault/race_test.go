//go:build race

package fault

// With the race detector, the controller is built with it too.
var buildFlags = []string{"build", "-race"}
