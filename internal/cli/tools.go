package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/outrigger-mcp/outrigger/internal/cli/cluster"
)

// handshakeTimeout bounds all that comes before a tool's own work.
const handshakeTimeout = time.Minute

// conversation is an open session, and the tools that it offers.
type conversation struct {
	*endpoint
	session *sdk.ClientSession
	offered []*sdk.Tool
}

// converse opens a session that the caller must end.
func (a *app) converse(ctx context.Context, name string, c *credentials, options sdk.ClientOptions) (_ *conversation, err error) {
	defer a.progress(name)()
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	talk := &conversation{}
	if talk.endpoint, err = a.endpoint(ctx, name, c); err != nil {
		return nil, a.withCheck(err, name, errors.Is(err, cluster.ErrUnreached))
	}
	if talk.session, err = talk.open(ctx, options); err != nil {
		return nil, a.withCheck(err, name, !errors.Is(err, errLogin))
	}
	if talk.offered, err = talk.tools(ctx, talk.session); err != nil {
		talk.end()
		return nil, fmt.Errorf("list the tools: %w", err)
	}
	return talk, nil
}

func (a *app) withCheck(err error, name string, helps bool) error {
	if !helps {
		return err
	}
	return fmt.Errorf("%s; to see why, run: %s", err.Error(), a.suggest(a.name, "check", name))
}

func (c *conversation) end() {
	_ = c.session.Close() // A server may refuse to end sessions.
	c.CloseIdleConnections()
}

func (a *app) toolsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tools NAME",
		Short: "List a server's tools",
		Long:  "List the tools that a server offers you, through a port-forward. Optional arguments are in brackets.",
		Example: `  outrigger tools wiki
  outrigger tools wiki --service-account agent -o json`,
		Args:              takes(1, 1),
		ValidArgsFunction: a.completeFrom(serverNames),
	}
	output, login := addFormatFlag(cmd, "", formatJSON, formatYAML, formatWide, formatName), addCredentialFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		talk, err := a.converse(cmd.Context(), args[0], login, sdk.ClientOptions{})
		if err != nil {
			return err
		}
		talk.end()
		switch {
		case output.isData():
			return output.print(a.Out, map[string]any{"tools": talk.offered})
		case len(talk.offered) == 0:
			fmt.Fprintf(a.Err, "%s offers you no tools.\n", args[0])
		case output.value == formatName:
			for _, tool := range talk.offered {
				fmt.Fprintln(a.Out, oneLine(tool.Name))
			}
		default:
			printTable(a.Out, toolRows(talk.offered, output.value == formatWide))
		}
		return nil
	}
	return cmd
}

func toolRows(tools []*sdk.Tool, wide bool) [][]cell {
	const argumentsWidth, descriptionWidth = 40, 80
	rows := [][]cell{cells("NAME", "ARGUMENTS", "DESCRIPTION")}
	for _, tool := range tools {
		arguments, description := parametersOf(tool).summary(wide), oneLine(tool.Description)
		if !wide {
			first, _, _ := strings.Cut(strings.TrimSpace(tool.Description), "\n")
			arguments, description = shorten(arguments, argumentsWidth), shorten(oneLine(first), descriptionWidth)
		}
		rows = append(rows, cells(oneLine(tool.Name), arguments, description))
	}
	return rows
}

func shorten(text string, width int) string {
	const ellipsis = "..."
	if runes := []rune(text); len(runes) > width {
		return string(runes[:width-len(ellipsis)]) + ellipsis
	}
	return text
}
