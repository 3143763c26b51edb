package issuertest

import (
	"context"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

// Login returns the official SDK's OAuth client, with a user who agrees to everything. It is told
// nothing of the issuer. Its transport must trust the issuer, as that of Client does.
func (i *Issuer) Login(transport http.RoundTripper) *auth.AuthorizationCodeHandler {
	handler, err := auth.NewAuthorizationCodeHandler(&auth.AuthorizationCodeHandlerConfig{
		PreregisteredClient: &oauthex.ClientCredentials{ClientID: "test"},
		RedirectURL:         "http://localhost/callback",
		Client:              &http.Client{Transport: transport},
		AuthorizationCodeFetcher: func(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			request, err := http.NewRequestWithContext(ctx, http.MethodGet, args.URL, nil)
			if err != nil {
				return nil, err
			}
			response, err := transport.RoundTrip(request)
			if err != nil {
				return nil, err
			}
			defer func() { _ = response.Body.Close() }()
			back, err := response.Location()
			if err != nil {
				return nil, err
			}
			return &auth.AuthorizationResult{Code: back.Query().Get("code"), State: back.Query().Get("state")}, nil
		},
	})
	i.must(err)
	return handler
}
