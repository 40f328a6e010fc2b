// Command reference writes the API and CLI references in docs/reference, from the CRDs,
// the constants of api/v1alpha1 and the commands. It runs at the repository's root.
//
// Its output depends on the source alone, so that CI can compare it. Its tests
// check the rest of the manual: manifests, links and condition reasons.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/segue-project/segue/composition/internal/cli"
)

func main() {
	if err := generate(); err != nil {
		fmt.Fprintln(os.Stderr, "reference:", err)
		os.Exit(1)
	}
}

func generate() error {
	crds, err := embeddedCRDs()
	if err != nil {
		return err
	}
	constants, err := readConstants("api/v1alpha1")
	if err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile("docs/reference/api.md", []byte(apiReference(crds, constants)), 0o644),
		os.WriteFile("docs/reference/cli.md", []byte(cliReference(cli.Commands())), 0o644),
	)
}
