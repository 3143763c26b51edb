package cli

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/outrigger-mcp/outrigger/internal/cli/preview"
	"github.com/outrigger-mcp/outrigger/internal/manifest"
	"github.com/outrigger-mcp/outrigger/internal/names"
	"github.com/outrigger-mcp/outrigger/internal/operator"
	"github.com/outrigger-mcp/outrigger/internal/pullsecrets"
)

// usualOperatorNamespace is where docs/install.md puts the operator.
const usualOperatorNamespace = "outrigger-system"

// offline holds the flags of a command that does the operator's work on files.
type offline struct {
	*files
	operator operator.Options
}

// addOfflineFlags takes the operator's defaults, and lends the named ones of its flags to cmd.
func addOfflineFlags(cmd *cobra.Command, operatorFlags ...string) *offline {
	o := &offline{files: addFileFlags(cmd)}
	o.operator.Namespace = usualOperatorNamespace
	all := pflag.NewFlagSet("", pflag.ContinueOnError)
	o.operator.AddFlags(all)
	for _, name := range operatorFlags {
		flag := all.Lookup(name)
		flag.Usage = "As the operator's flag: " + flag.Usage
		cmd.Flags().AddFlag(flag)
	}
	return o
}

func (a *app) load(ctx context.Context, o *offline) (*preview.Input, error) {
	o.operator.Defaults.PullSecrets = pullsecrets.Parse(os.Getenv(names.EnvDefaultPullSecrets))
	if err := o.operator.Complete(); err != nil {
		return nil, err
	}
	documents, err := a.read(ctx, o.files)
	if err != nil {
		return nil, err
	}
	in := &preview.Input{Defaults: o.operator.Defaults, Injection: o.operator.InjectConfig(), Warn: func(p *manifest.Problem) { a.warn(p) }}
	return in, in.Load(ctx, documents, a.namespace())
}

func (a *app) renderCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "render -f FILE",
		Short: "Check manifests, and print the objects that the operator would make",
		Long: `Check manifests as the API server would, and print the objects that the operator would make for
each MCPServer and each annotated workload. A reference that is not in the input is a warning.`,
		Example: `  outrigger render -f wiki.yaml
  kustomize build overlays/prod | outrigger render -f - > /dev/null`,
		Args: takes(0, 0),
	}
	output := addFormatFlag(cmd, formatYAML, formatYAML, formatJSON)
	o := addOfflineFlags(cmd, "proxy-image", "proxy-image-pull-policy", "cluster-domain", "default-run-as-user",
		"npm-image", "npm-registry", "pypi-image", "pypi-registry", "network-peers", "tracing-env")
	cmd.Flags().StringVar(&o.operator.Namespace, "operator-namespace", o.operator.Namespace, "The operator's namespace, which NetworkPolicies let in")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		in, err := a.load(cmd.Context(), o)
		if err != nil {
			return err
		}
		made, err := in.Render(cmd.Context())
		if err != nil {
			return err
		}
		if len(made) == 0 {
			a.warn(errors.New("the input has no MCPServer, MCPPolicy or annotated workload, so there is nothing to print"))
		}
		return a.printDocuments(output, made)
	}
	return cmd
}

func (a *app) injectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inject -f FILE",
		Short: "Print manifests with their pods as the webhooks would change them",
		Long: `Print manifests with each pod and pod template as the webhooks would change it. Other documents
pass through. A pod that would be skipped is a warning, with the reason.`,
		Example: `  outrigger inject -f deployment.yaml
  outrigger inject -f agent.yaml -f servers/`,
		Args: takes(0, 0),
	}
	output := addFormatFlag(cmd, formatYAML, formatYAML, formatJSON)
	o := addOfflineFlags(cmd, "proxy-image", "proxy-image-pull-policy", "cluster-domain", "reshapr-image", "tracing-env")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		in, err := a.load(cmd.Context(), o)
		if err != nil {
			return err
		}
		documents, changed, err := in.Inject(cmd.Context())
		if err != nil {
			return err
		}
		if changed == 0 {
			a.warn(errors.New("no pod changed; to ask for the proxy, annotate a pod template with " + names.AnnotationInject + `: "true"`))
		}
		return a.printDocuments(output, documents)
	}
	return cmd
}
