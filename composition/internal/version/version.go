// Package version says which version of Segue this program is.
package version

import (
	"cmp"
	"runtime/debug"
	"strings"
	"sync"

	"github.com/Masterminds/semver/v3"
)

// linked is set by the linker for a release that is built outside its repository.
var linked string

// String returns the version as the build has named it.
var String = sync.OnceValue(func() string {
	var built string
	if info, ok := debug.ReadBuildInfo(); ok {
		built = info.Main.Version
	}
	return cmp.Or(linked, built, "(devel)")
})

// Semantic returns the version in the form v1.2.3. It is v0.0.0 for a build that is named
// otherwise, such as by its commit alone.
func Semantic() string { return semantic(String()) }

func semantic(name string) string {
	parsed, err := semver.StrictNewVersion(strings.TrimPrefix(name, "v"))
	if err != nil {
		return "v0.0.0"
	}
	return "v" + parsed.Original()
}
