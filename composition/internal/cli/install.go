package cli

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/segue-project/segue/composition/internal/cli/cluster"
	"github.com/segue-project/segue/composition/internal/cli/install"
)

const defaultInstallTimeout = 5 * time.Minute

var imageName = regexp.MustCompile(`^\w[\w.-]*(:\d+)?(/[a-z0-9][a-z0-9._-]*)*(:\w[\w.-]*)?(@\w+:[0-9a-f]{32,})?$`)

type installCommand struct {
	connection           clusterFlags
	options              install.Options
	unrestricted, dryRun bool
	timeout              time.Duration
}

func newInstallCommand() *cobra.Command {
	var i installCommand
	cmd := &cobra.Command{
		Use:   "install [--image IMAGE] [--unrestricted] [--dry-run]",
		Short: "Install or upgrade Segue in a cluster",
		Long: `Apply Segue's CRDs, RBAC and Deployment, and wait until the controller runs.

Name the image of a release, or build one with "make image" and push it. Without
--image, a first install names ` + install.DefaultImage + `, which you have to load into the nodes.

Run it again to upgrade. The image and --unrestricted stay as they are unless
you give them, and so do the Deployment's replicas and resources.`,
		Example: `  segue install --image registry.example.com/segue:v1

  # Take the permissions of cluster-admin away again
  segue install --unrestricted=false

  # Write the manifests to a file
  segue install --image registry.example.com/segue:v1 --dry-run > segue.yaml`,
		DisableFlagsInUseLine: true,
		Args:                  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("unrestricted") {
				i.options.Unrestricted = &i.unrestricted
			}
			switch {
			case cmd.Flags().Changed("image") && !imageName.MatchString(i.options.Image):
				return fmt.Errorf("--image %q is not the name of an image: write it as in registry.example.com/segue:v1", i.options.Image)
			case i.timeout < 0:
				return errors.New("--timeout is negative: give 0 not to wait")
			case i.dryRun:
				return i.print(cmd.OutOrStdout())
			}
			return i.connection.run(i.run)(cmd, args)
		},
	}
	i.connection.addTo(cmd)
	cmd.Flags().StringVar(&i.options.Image, "image", "", "`IMAGE` of the controller; by default the installed one, or "+install.DefaultImage)
	cmd.Flags().BoolVar(&i.unrestricted, "unrestricted", false, "give the controller the permissions of cluster-admin")
	cmd.Flags().BoolVar(&i.dryRun, "dry-run", false, "print the manifests of a first install, and talk to no cluster")
	cmd.Flags().DurationVar(&i.timeout, "timeout", defaultInstallTimeout, "how long to wait for the Pods; 0 does not wait")
	return cmd
}

func (i *installCommand) print(out io.Writer) error {
	manifests, err := install.Manifests(i.options)
	if err != nil {
		return err
	}
	for _, manifest := range manifests {
		text, err := yaml.Marshal(manifest)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(out, "---\n%s", text); err != nil {
			return err
		}
	}
	return nil
}

func (i *installCommand) run(cmd *cobra.Command, c *cluster.Cluster, _ []string) error {
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	installer, err := install.New(c, out, i.timeout)
	if err != nil {
		return err
	}
	result, err := installer.Install(ctx, i.options)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "\nSegue is installed in the cluster at %s, with the image %s.\n", c.Config.Host, result.Image)
	switch {
	case i.options.Image == "" && result.Upgrade:
		fmt.Fprintln(out, "That is the image it had. To upgrade the controller as well as its CRDs, pass --image.")
	case i.options.Image == "":
		fmt.Fprintln(out, `No such image is published, so the Pods start only on nodes that have it.`)
		fmt.Fprintln(out, `Build it with "make image" and load it there, or push it and pass --image.`)
	}
	for _, name := range result.OtherImages {
		fmt.Fprintf(out, "The Deployment %s has another image: change it where that shard is defined.\n", name)
	}
	if result.Unrestricted {
		fmt.Fprintln(out, "It has the permissions of cluster-admin; --unrestricted=false takes them away.")
	} else {
		fmt.Fprintln(out, "Grant it the permissions for each Composition: segue rbac -f DIRECTORY | kubectl apply -f -")
	}
	if i.timeout == 0 {
		return nil
	}
	fmt.Fprintln(out, "Waiting for the Pods...")
	if err := installer.WaitUntilRunning(ctx); err != nil {
		return err
	}
	fmt.Fprintln(out, "The Pods are ready.")
	return nil
}
