package main

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/pflag"

	"github.com/outrigger-mcp/outrigger/internal/names"
	"github.com/outrigger-mcp/outrigger/internal/proxy"
)

const usage = `Usage:
  outrigger-proxy [flags] --upstream URL    in front of an HTTP server
  outrigger-proxy [flags] -- COMMAND...     in front of a stdio server

Flags:
`

type flags struct {
	proxy.Options
	listen      string
	adminListen string
	logLevel    slog.Level
	copyTo      string
	version     bool
}

func parseFlags(args []string) (flags, error) {
	f := flags{Options: proxy.DefaultOptions()}
	set := pflag.NewFlagSet("outrigger-proxy", pflag.ContinueOnError)
	set.SortFlags = false
	set.SetInterspersed(false)
	set.Usage = func() { fmt.Print(usage, set.FlagUsages()) }

	set.StringVar(&f.listen, "listen", fmt.Sprint("127.0.0.1:", names.ProxyPort), "`address` for MCP clients")
	set.StringVar(&f.adminListen, "admin-listen", fmt.Sprint("127.0.0.1:", names.AdminPort), "`address` for probes, status and metrics")
	set.StringVar(&f.Upstream, "upstream", "", "`URL` of the HTTP server's MCP endpoint; no path means /mcp")
	set.StringVar(&f.Path, "path", "", "`path` at which to serve MCP (default: the upstream's path, else /mcp)")
	set.StringVar((*string)(&f.Readiness), "readiness", string(f.Readiness), "what /readyz follows: mcp (the check of the server) or proxy")
	set.DurationVar(&f.DrainTimeout, "drain-timeout", f.DrainTimeout, "how long calls in flight get to finish when the proxy stops")
	set.StringArrayVar(&f.AllowedOrigins, "allowed-origin", nil, "web `origin` that may call the server; repeatable")
	set.StringVar(&f.Policy.Manifest, "policy", "", "`file` with an MCPPolicy manifest and the Secrets that it names; reloaded when it changes")
	set.StringVar(&f.Policy.Rendered, "rendered-policy", "", "policy `file` that the operator writes; while it is missing, nobody is served")
	set.StringVar(&f.Policy.ServerID, "server-id", "", "the server's `name` in audit lines, and the default audience of ServiceAccount tokens")
	set.IntVar(&f.Limits.MaxBytes, "max-message-bytes", f.Limits.MaxBytes, "greatest size of a message")
	set.IntVar(&f.Limits.MaxNesting, "max-nesting", f.Limits.MaxNesting, "greatest depth of a message's JSON")
	set.StringVar((*string)(&f.Stdio.Isolation), "isolation", string(f.Stdio.Isolation), "stdio: PerSession (a process for each session) or Shared")
	set.IntVar(&f.Stdio.MaxSessions, "max-sessions", f.Stdio.MaxSessions, "stdio: greatest number of sessions")
	set.DurationVar(&f.Stdio.IdleTimeout, "idle-timeout", f.Stdio.IdleTimeout, "stdio: how long a session may go unused")
	set.StringVar(&f.copyTo, "copy-to", "", "copy this program to `path` and exit")
	set.TextVar(&f.logLevel, "log-level", slog.LevelInfo, "least `level` to log: debug, info, warn or error")
	set.BoolVar(&f.version, "version", false, "print the version and exit")

	if err := set.Parse(args); err != nil {
		return f, err
	}
	f.Stdio.Command = set.Args()
	// An unset shell variable must not open the server.
	if set.Changed("policy") && f.Policy.Manifest == "" {
		return f, errors.New("--policy must name a file")
	}
	for _, name := range []string{"isolation", "max-sessions", "idle-timeout"} {
		if f.Upstream != "" && set.Changed(name) {
			return f, fmt.Errorf("--%s applies to a stdio server, not to --upstream", name)
		}
	}
	return f, nil
}
