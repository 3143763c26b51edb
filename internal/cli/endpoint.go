package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/outrigger-mcp/outrigger/internal/cli/cluster"
	"github.com/outrigger-mcp/outrigger/internal/version"
)

const maxTools = 100_000

// errLogin is why a server answered 401.
var errLogin = errors.New("the server wants a valid token")

// endpoint is one server, as reached from here with the user's credentials.
type endpoint struct {
	*cluster.Tunnel
	kube        *cluster.Cluster
	credentials *credentials
	// failure is why the latest request failed. The SDK passes that on only in part.
	failure atomic.Pointer[error]
}

func newEndpoint(ctx context.Context, kube *cluster.Cluster, server *cluster.Server, c *credentials) (*endpoint, error) {
	tunnel, err := kube.Tunnel(ctx, server)
	if err != nil {
		return nil, err
	}
	_, err = c.current(ctx, kube, tunnel.Audience)
	return &endpoint{Tunnel: tunnel, kube: kube, credentials: c}, err
}

func (a *app) endpoint(ctx context.Context, name string, c *credentials) (*endpoint, error) {
	kube, err := a.cluster()
	if err != nil {
		return nil, err
	}
	server, err := kube.Server(ctx, name)
	if err != nil {
		return nil, err
	}
	return newEndpoint(ctx, kube, server, c)
}

// client follows a redirect to any host only as far as the same pod, since the tunnel leads nowhere else.
func (e *endpoint) client() *http.Client { return &http.Client{Transport: e} }

func (e *endpoint) RoundTrip(request *http.Request) (response *http.Response, err error) {
	defer func() { e.failure.Store(&err) }()
	token, err := e.credentials.current(request.Context(), e.kube, e.Audience)
	if err != nil {
		return nil, err
	}
	if token != "" {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+token)
	}
	if response, err = e.Tunnel.RoundTrip(request); err != nil || response.StatusCode != http.StatusUnauthorized {
		return response, err
	}
	_, _ = io.CopyN(io.Discard, response.Body, 1<<16)
	_ = response.Body.Close()
	if !e.credentials.given() {
		return nil, fmt.Errorf("%w; pass --mcp-token, --mcp-token-file or --service-account", errLogin)
	}
	_, reason, _ := strings.Cut(response.Header.Get("WWW-Authenticate"), `error_description="`)
	if reason, _, _ = strings.Cut(reason, `"`); reason != "" {
		reason = " (" + reason + ")"
	}
	return nil, fmt.Errorf("%w, and refuses this one%s; check its audience and expiry against the server's MCPPolicy", errLogin, reason)
}

// cause replaces an error of the SDK by the failure behind it, if there was one.
func (e *endpoint) cause(err error) error {
	if failure := e.failure.Load(); err != nil && failure != nil && *failure != nil {
		return *failure
	}
	if answer, ok := errors.AsType[*jsonrpc.Error](err); ok && !strings.HasPrefix(answer.Message, "rejected by transport") {
		return answer
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		return request.Err
	}
	return err
}

func (e *endpoint) open(ctx context.Context, options sdk.ClientOptions) (*sdk.ClientSession, error) {
	options.Capabilities = &sdk.ClientCapabilities{}
	transport := &sdk.StreamableClientTransport{Endpoint: e.URL, HTTPClient: e.client(), MaxRetries: -1, DisableStandaloneSSE: true}
	session, err := sdk.NewClient(&sdk.Implementation{Name: program, Version: version.String()}, &options).Connect(ctx, transport, nil)
	return session, e.cause(err)
}

func (e *endpoint) tools(ctx context.Context, session *sdk.ClientSession) ([]*sdk.Tool, error) {
	tools := []*sdk.Tool{}
	if offers := session.InitializeResult().Capabilities; offers == nil || offers.Tools == nil {
		return tools, nil
	}
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			return nil, e.cause(err)
		}
		if tools = append(tools, tool); len(tools) > maxTools {
			return nil, fmt.Errorf("the server lists more than %d tools", maxTools)
		}
	}
	return tools, nil
}
