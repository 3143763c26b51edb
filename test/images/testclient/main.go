// Command testclient calls one tool with the official client and prints its text. The demo runs it in
// a pod.
//
//	testclient URL TOOL [JSON-ARGUMENTS]
//
// Instead of a URL, /PATH#NAME takes the server NAME from the mcp.json at PATH. If the variable
// TOKEN_VARIABLE is set, the one that it names has the path of a bearer token.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 3 || len(os.Args) > 4 {
		log.Fatal("usage: testclient URL TOOL [JSON-ARGUMENTS]")
	}
	params := &mcp.CallToolParams{Name: os.Args[2]}
	if len(os.Args) == 4 {
		params.Arguments = json.RawMessage(os.Args[3])
	}
	url, err := resolve(os.Args[1])
	if err == nil {
		err = call(url, params)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func resolve(address string) (string, error) {
	if !strings.HasPrefix(address, "/") {
		return address, nil
	}
	path, name, _ := strings.Cut(address, "#")
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	var config struct {
		Servers map[string]struct{ URL string } `json:"mcpServers"`
	}
	err = json.Unmarshal(text, &config)
	return config.Servers[name].URL, err
}

func call(url string, params *mcp.CallToolParams) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	session, err := connect(ctx, url)
	if err != nil {
		return err
	}
	defer session.Close()

	result, err := session.CallTool(ctx, params)
	if err != nil {
		return err
	}
	for _, content := range result.Content {
		if text, ok := content.(*mcp.TextContent); ok {
			fmt.Println(text.Text)
		}
	}
	if result.IsError {
		return fmt.Errorf("the tool %s failed", params.Name)
	}
	return nil
}

// connect retries, since a Service starts to route a moment after its pod is ready.
func connect(ctx context.Context, url string) (*mcp.ClientSession, error) {
	client := mcp.NewClient(&mcp.Implementation{Name: "testclient", Version: "1.0.0"}, nil)
	transport := &mcp.StreamableClientTransport{Endpoint: url}
	if variable := os.Getenv("TOKEN_VARIABLE"); variable != "" {
		token, err := os.ReadFile(os.Getenv(variable))
		if err != nil {
			return nil, err
		}
		transport.HTTPClient = oauth2.NewClient(ctx, oauth2.StaticTokenSource(&oauth2.Token{AccessToken: string(token)}))
	}
	for {
		session, err := client.Connect(ctx, transport, nil)
		if err == nil || strings.Contains(err.Error(), http.StatusText(http.StatusForbidden)) {
			return session, err
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(time.Second):
		}
	}
}
