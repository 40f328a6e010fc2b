// Command segue is the composition engine's one binary.
package main

import (
	"os"
	_ "time/tzdata" // templates may name a time zone, and the image has no files for them

	"github.com/segue-project/segue/composition/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:]))
}
