//go:build !race

package fault

var buildFlags = []string{"build"}
