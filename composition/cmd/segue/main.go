// Command segue is the composition engine's one binary.
package main

import (
	"os"

	"github.com/segue-project/segue/composition/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:]))
}
