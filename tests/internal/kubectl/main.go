// Command kubectl has those of kubectl's commands that the manual's guides use, so that the
// specs can follow a guide on a machine that has only Go.
package main

import (
	"os"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/kubectl/pkg/cmd/annotate"
	"k8s.io/kubectl/pkg/cmd/apply"
	"k8s.io/kubectl/pkg/cmd/auth"
	"k8s.io/kubectl/pkg/cmd/delete"
	"k8s.io/kubectl/pkg/cmd/get"
	"k8s.io/kubectl/pkg/cmd/patch"
	"k8s.io/kubectl/pkg/cmd/set"
	"k8s.io/kubectl/pkg/cmd/util"
	"k8s.io/kubectl/pkg/cmd/wait"
)

func main() {
	root := &cobra.Command{Use: "kubectl"}
	flags := genericclioptions.NewConfigFlags(true)
	flags.AddFlags(root.PersistentFlags())
	factory := util.NewFactory(flags)
	streams := genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}
	root.AddCommand(
		annotate.NewCmdAnnotate(root.Use, factory, streams),
		apply.NewCmdApply(root.Use, factory, streams),
		auth.NewCmdAuth(factory, streams),
		delete.NewCmdDelete(factory, streams),
		get.NewCmdGet(root.Use, factory, streams),
		patch.NewCmdPatch(factory, streams),
		set.NewCmdSet(factory, streams),
		wait.NewCmdWait(factory, streams),
	)
	if root.Execute() != nil {
		os.Exit(1)
	}
}
