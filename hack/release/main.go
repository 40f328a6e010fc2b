// Command release packs built binaries and the chart for `make image`, `make dist` and
// `make release`. Its output is reproducible: it depends on neither the machine nor the clock.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	usage := errors.New(`usage:
  release image -version VERSION -tag IMAGE -o FILE BINARY
  release chart -version VERSION -tag IMAGE -o DIRECTORY CHART
  release dist -version VERSION -o DIRECTORY BINARY [BINARY]`)
	if len(args) == 0 {
		return usage
	}
	flags := flag.NewFlagSet(args[0], flag.ContinueOnError)
	tag := flags.String("tag", "", "name of the image")
	version := flags.String("version", "", "version that the binaries report")
	licence := flags.String("licence", "LICENSE", "file of the licence")
	output := flags.String("o", "", "where to write")
	if err := flags.Parse(args[1:]); err != nil {
		return err
	}
	if *version == "" || *output == "" || flags.NArg() == 0 {
		return usage
	}
	text, err := os.ReadFile(*licence)
	if err != nil {
		return err
	}
	r := release{version: *version, licence: text}
	switch {
	case args[0] == "image" && flags.NArg() == 1:
		return r.writeImage(*output, *tag, flags.Arg(0))
	case args[0] == "chart" && flags.NArg() == 1:
		return r.writeChart(*output, *tag, flags.Arg(0))
	case args[0] == "dist":
		return r.writeArchives(*output, flags.Args())
	}
	return usage
}

type release struct {
	version string
	licence []byte
}
