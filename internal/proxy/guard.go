package proxy

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/outrigger-mcp/outrigger/internal/mcp"
	"github.com/outrigger-mcp/outrigger/internal/proxy/upstream"
)

// origins is a set of web origins, spelled as browsers send them.
type origins map[string]bool

func parseOrigins(list []string) (origins, error) {
	set := origins{}
	for _, origin := range list {
		u, err := url.Parse(strings.ToLower(origin))
		if err != nil || u.Scheme == "" || u.Host == "" || strings.Contains(u.Host, "*") || len(u.Path) > 1 || u.RawQuery != "" {
			return nil, fmt.Errorf("--allowed-origin %q must be a scheme and a host, such as https://chat.example.com", origin)
		}
		defaultPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
		set[u.Scheme+"://"+strings.TrimSuffix(u.Host, defaultPort)] = true
	}
	return set, nil
}

// admits reports whether a page at origin may make a request to host. That the two are equal proves
// nothing over plain HTTP, since DNS rebinding makes them so; over HTTPS the certificate rules that out.
func (o origins) admits(origin, host string) bool {
	origin = strings.ToLower(origin)
	if o[origin] || origin == "https://"+strings.ToLower(host) {
		return true
	}
	u, err := url.Parse(origin)
	return err == nil && upstream.IsLoopback(u.Hostname()) && isLoopbackHost(host)
}

func isLoopbackHost(host string) bool { return upstream.IsLoopback((&url.URL{Host: host}).Hostname()) }

// guard keeps foreign web pages out, and lets the allowed ones read their replies.
func guard(next http.Handler, allowed origins, onLoopback bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		origin := r.Header["Origin"]
		switch {
		case onLoopback && !isLoopbackHost(r.Host):
			mcp.WriteError(w, r, http.StatusForbidden, mcp.CodeForbidden,
				fmt.Sprintf("the host %.100q is not allowed: this proxy listens on loopback", r.Host))
		case len(origin) == 0:
			next.ServeHTTP(w, r)
		case len(origin) > 1 || !allowed.admits(origin[0], r.Host):
			mcp.WriteError(w, r, http.StatusForbidden, mcp.CodeForbidden, fmt.Sprintf("the origin %.100q is not allowed", origin[0]))
		default:
			serveCrossOrigin(next, w, r)
		}
	})
}

func serveCrossOrigin(next http.Handler, w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Access-Control-Allow-Origin", r.Header.Get("Origin"))
	h.Set("Vary", "Origin")
	if r.Method != http.MethodOptions || r.Header.Get("Access-Control-Request-Method") == "" {
		h.Set("Access-Control-Expose-Headers", mcp.HeaderSessionID+", WWW-Authenticate, Retry-After")
		next.ServeHTTP(w, r)
		return
	}
	h.Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
	h["Access-Control-Allow-Headers"] = r.Header["Access-Control-Request-Headers"]
	h.Set("Access-Control-Max-Age", "600")
	w.WriteHeader(http.StatusNoContent)
}
