package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/segue-project/segue/composition/internal/cli/cluster"
	"github.com/segue-project/segue/composition/internal/cli/rollouts"
	"github.com/segue-project/segue/composition/internal/kube"
)

// completionTimeout keeps a cluster that does not answer from freezing the shell.
const completionTimeout = 5 * time.Second

// complete offers the candidates from the cluster that begin with the typed text. After an
// error it offers nothing, since a shell has nowhere to show one.
func (f *clusterFlags) complete(cmd *cobra.Command, typed string, words func(context.Context, *cluster.Cluster) []string) ([]string, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	found := make(chan []string, 1)
	if c, err := f.connect(); err != nil {
		cancel()
	} else {
		go func() { found <- words(ctx, c) }()
	}
	select {
	case all := <-found:
		return slices.DeleteFunc(all, func(word string) bool { return !strings.HasPrefix(word, typed) }), cobra.ShellCompDirectiveNoFileComp
	case <-ctx.Done():
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
}

func namesOf(ctx context.Context, c *cluster.Cluster, kind kube.Kind, prefix string) (names []string) {
	_ = c.Kube.Visit(ctx, kind, c.Namespace, "", func(object *kube.Object) bool { // a shell cannot show the error
		names = append(names, prefix+object.GetName())
		return true
	})
	return names
}

func (f *clusterFlags) completeNamespace(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return f.complete(cmd, typed, func(ctx context.Context, c *cluster.Cluster) []string { return namesOf(ctx, c, kube.Namespaces, "") })
}

func (f *clusterFlags) completeComposition(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return f.complete(cmd, typed, func(ctx context.Context, c *cluster.Cluster) []string {
		return namesOf(ctx, c, kube.Compositions, "")
	})
}

func (f *clusterFlags) completeRevision(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	return f.complete(cmd, typed, func(ctx context.Context, c *cluster.Cluster) (names []string) {
		if len(args) == 0 {
			return nil
		}
		if found, err := rollouts.Read(ctx, c, compositionName(args)); err == nil {
			for _, r := range found.Catalog.All() {
				names = append(names, r.Name)
			}
		}
		return names
	})
}

// completeFacade offers kinds, and then the names of the kind that is typed.
func (f *clusterFlags) completeFacade(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	word, _, hasKind := strings.Cut(typed, "/")
	prefix := word + "/"
	switch {
	case len(args) == 1 && !strings.Contains(args[0], "/"):
		word, prefix, hasKind = args[0], "", true
	case len(args) > 0:
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	words, directive := f.complete(cmd, typed, func(ctx context.Context, c *cluster.Cluster) (words []string) {
		kinds, _ := c.Kinds(ctx) // a shell cannot show the error
		kinds = kinds.Facades()
		if hasKind {
			if kind, err := kinds.Resolve(word); err == nil {
				words = namesOf(ctx, c, kind.Kind, prefix)
			}
			return words
		}
		for _, kind := range kinds {
			short := strings.ToLower(kind.Kind.Kind)
			if _, err := kinds.Resolve(short); err != nil || !strings.HasPrefix(short, typed) {
				short = kind.FullName()
			}
			words = append(words, short+"/")
		}
		return words
	})
	if !hasKind {
		directive |= cobra.ShellCompDirectiveNoSpace
	}
	return words, directive
}

// addCompletionCommand adds cobra's completion command, and gives it examples.
func addCompletionCommand(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"}) // it has just been added
	examples := map[string]string{
		"bash":       "  source <(segue completion bash)",
		"zsh":        "  source <(segue completion zsh)",
		"fish":       "  segue completion fish | source",
		"powershell": "  segue completion powershell | Out-String | Invoke-Expression",
	}
	completion.Example = examples["bash"]
	for _, shell := range completion.Commands() {
		shell.Example = examples[shell.Name()]
	}
}
