package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // kubeconfigs that kubectl accepts
	"k8s.io/client-go/tools/clientcmd"

	"github.com/outrigger-mcp/outrigger/internal/cli/cluster"
)

const completionTimeout = 5 * time.Second

// addKubeFlags adds kubectl's flags. Like kubectl, it lists the rarer ones only under `options`.
func (a *app) addKubeFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVar(&a.rules.ExplicitPath, clientcmd.RecommendedConfigPathFlag, "", "Path to the kubeconfig file to use")
	spelling := clientcmd.RecommendedConfigOverrideFlags("")
	spelling.ClusterOverrideFlags.APIServer.ShortName = "s"
	clientcmd.BindOverrideFlags(&a.overrides, flags, spelling)
	flags.VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = !slices.Contains([]string{clientcmd.FlagNamespace, clientcmd.FlagContext, clientcmd.RecommendedConfigPathFlag}, flag.Name)
	})
	_ = root.RegisterFlagCompletionFunc(clientcmd.FlagContext, func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		config, _ := a.kubeconfig().RawConfig()
		return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
	})
	_ = root.RegisterFlagCompletionFunc(clientcmd.FlagNamespace, a.completeFrom(func(ctx context.Context, c *cluster.Cluster, _ []string) (names []string, err error) {
		var list corev1.NamespaceList
		err = c.List(ctx, &list)
		for _, namespace := range list.Items {
			names = append(names, namespace.Name)
		}
		return names, err
	}))
}

func (a *app) optionsCommand() *cobra.Command {
	return &cobra.Command{
		Use: "options", Short: "List kubectl's flags, which every command takes", Args: takes(0, 0),
		Run: func(cmd *cobra.Command, _ []string) {
			flags := cmd.Root().PersistentFlags()
			flags.VisitAll(func(flag *pflag.Flag) { flag.Hidden = false })
			fmt.Fprint(a.Out, flags.FlagUsages())
		},
	}
}

func (a *app) kubeconfig() clientcmd.ClientConfig {
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(a.rules, &a.overrides)
}

// namespace needs a kubeconfig only if a flag asks for one, so that it serves the offline commands too.
func (a *app) namespace() (string, error) {
	namespace, _, err := a.kubeconfig().Namespace()
	if err != nil && !clientcmd.IsEmptyConfig(err) && cmp.Or(a.rules.ExplicitPath, a.overrides.CurrentContext) != "" {
		return "", fmt.Errorf("read the kubeconfig: %w", err)
	}
	namespace = cmp.Or(a.overrides.Context.Namespace, namespace, corev1.NamespaceDefault)
	if len(validation.IsDNS1123Label(namespace)) > 0 {
		return "", fmt.Errorf("%q is no namespace's name, which has at most 63 lowercase letters, digits and dashes; choose another with -n", namespace)
	}
	return namespace, nil
}

func (a *app) cluster() (*cluster.Cluster, error) {
	config, err := a.kubeconfig().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured; set KUBECONFIG, or pass --kubeconfig")
	} else if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	namespace, err := a.namespace()
	if err != nil {
		return nil, err
	}
	return cluster.New(config, namespace)
}

// suggest is a command line that reaches the same cluster and namespace as this one.
func (a *app) suggest(program string, args ...string) string {
	words := append([]string{program}, args...)
	if namespace := a.overrides.Context.Namespace; namespace != "" && !slices.Contains(args, "-n") {
		words = append(words, "-n", namespace)
	}
	if name := a.overrides.CurrentContext; name != "" {
		words = append(words, "--context", name)
	}
	if path := a.rules.ExplicitPath; path != "" {
		words = append(words, "--kubeconfig", path)
	}
	return strings.Join(words, " ")
}

func (a *app) completeFrom(list func(context.Context, *cluster.Cluster, []string) ([]string, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		c, err := a.cluster()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		words, _ := list(ctx, c, args) // A shell has nowhere to show an error.
		return slices.DeleteFunc(words, func(word string) bool { return !strings.HasPrefix(word, prefix) }), cobra.ShellCompDirectiveNoFileComp
	}
}

func serverNames(ctx context.Context, c *cluster.Cluster, args []string) (names []string, err error) {
	if len(args) > 0 {
		return nil, nil
	}
	servers, err := c.Servers(ctx, c.Namespace)
	for _, server := range servers {
		names = append(names, server.Name)
	}
	return names, err
}
