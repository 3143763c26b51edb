package main

import (
	"context"
	"flag"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

var tally = flag.String("tally", "", "the URL of a counter that outlives this process; adds the tool count")

func addCountTool(server *mcp.Server) {
	if *tally == "" {
		return
	}
	addTextTool(server, "count", "Has text counted, and answers after duration.", func(ctx context.Context, in arguments, _ http.Header) (string, error) {
		resp, err := http.Post(*tally, "text/plain", strings.NewReader(in.Text))
		if err != nil {
			return "", err
		}
		_ = resp.Body.Close()
		return sleep(ctx, in, nil)
	})
}
