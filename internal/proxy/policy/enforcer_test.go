package policy

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"
	"pgregory.net/rapid"

	"github.com/outrigger-mcp/outrigger/internal/mcp"
	"github.com/outrigger-mcp/outrigger/internal/proxy/auth/issuertest"
	"github.com/outrigger-mcp/outrigger/internal/proxy/identity"
	"github.com/outrigger-mcp/outrigger/internal/proxyconfig"
)

func enforcing(t testing.TB, policy proxyconfig.Policy, audit io.Writer) *Enforcer {
	t.Helper()
	policy.Version = proxyconfig.PolicyVersion
	file := filepath.Join(t.TempDir(), "policy.json")
	encoded, _ := policy.Encode()
	if err := os.WriteFile(file, encoded, 0o600); err != nil {
		t.Fatal(err)
	}
	limits := mcp.Limits{MaxBytes: mcp.DefaultMaxBytes, MaxNesting: mcp.DefaultMaxNesting}
	e, err := New(Options{Source: Source{Rendered: file, Audit: audit}, Limits: limits, Logger: slog.New(slog.DiscardHandler)}, prometheus.NewRegistry())
	if err != nil || e.Problem() != "" {
		t.Fatal(err, e.Problem())
	}
	return e
}

var searchCall, _ = mcp.NewPayload([]byte(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"search","arguments":{"text":"hello"}}}`), 10)

func callFrom(address string) *http.Request {
	r := &http.Request{Method: http.MethodPost, URL: &url.URL{Path: "/mcp"}, RemoteAddr: address + ":1", Header: http.Header{"Content-Type": {mcp.MediaJSON}}}
	return mcp.WithPayload(r, searchCall)
}

var emptyResult = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
	mcp.WriteJSON(w, http.StatusOK, mcp.Value(`{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"hello"}]}}`))
})

func answer(h http.Handler, r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

func TestACallFitsAgainAfterRetryAfterAndCallersAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := enforcing(t, proxyconfig.Policy{Controls: proxyconfig.Controls{RateLimits: []proxyconfig.RateLimit{{Requests: 1, Period: "30s"}}}}, io.Discard)
		h := e.Handler(emptyResult)
		want := func(caller string, status int, retryAfter string) {
			t.Helper()
			if w := answer(h, callFrom(caller)); w.Code != status || w.Header().Get("Retry-After") != retryAfter {
				t.Fatalf("%s got %d, Retry-After %q; want %d, %q", caller, w.Code, w.Header().Get("Retry-After"), status, retryAfter)
			}
		}
		want("first", http.StatusOK, "")
		time.Sleep(10500 * time.Millisecond)
		for i := range maxCallers {
			want(fmt.Sprint(i), http.StatusOK, "")
		}
		want("late", http.StatusTooManyRequests, "30")
		want("first", http.StatusTooManyRequests, "20")
		if callers := len(e.current.Load().limits.all[0].callers); callers != maxCallers {
			t.Errorf("%d callers are remembered", callers)
		}
		time.Sleep(20 * time.Second)
		want("first", http.StatusOK, "")
		time.Sleep(20 * time.Second)
		want("late", http.StatusOK, "")
		want("later", http.StatusOK, "")
	})
}

func TestAForwardedRequestIsNotCheckedTwice(t *testing.T) {
	var audit bytes.Buffer
	var seen *identity.Caller
	h := enforcing(t, proxyconfig.Policy{
		Authentication: &proxyconfig.Authentication{APIKeys: &proxyconfig.APIKeys{}},
		Controls:       proxyconfig.Controls{Audit: proxyconfig.Audit{Enabled: true}, RateLimits: []proxyconfig.RateLimit{{Requests: 1, Period: "1h"}}},
	}, &audit).Handler(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { seen = identity.CallerOf(r.Context()) }))
	caller := &identity.Caller{Authenticator: "corp", Issuer: "https://id.example.com", Subject: "alice"}
	r := callFrom("peer")
	r = r.WithContext(identity.WithPeer(r.Context()))
	unchecked := r.Clone(r.Context())
	r.Header = caller.Headers()
	for range 2 {
		if w := answer(h, r); w.Code != http.StatusOK || seen.Key() != caller.Key() || audit.Len() > 0 {
			t.Errorf("got %d for %+v, and the audit lines %q", w.Code, seen, &audit)
		}
	}
	if w := answer(h, unchecked); w.Code != http.StatusUnauthorized {
		t.Errorf("a request from a replica that has no policy got %d", w.Code)
	}
}

func TestWhatAPatternMatchesAsWrittenIsDenied(t *testing.T) {
	piece := rapid.SampledFrom([]string{"a", "B", "ﬁ", "İ", "/", ":", "://", "%2f", "%", "#", ".", "@", `\`})
	rapid.Check(t, func(t *rapid.T) {
		var name, pattern string
		for _, text := range rapid.SliceOfN(piece, 1, 8).Draw(t, "name") {
			name += text
			pattern += rapid.SampledFrom([]string{text, text, "*", strings.Repeat("?", utf8.RuneCountInString(text))}).Draw(t, "pattern")
		}
		for k := range kinds {
			if newAccess(k, &proxyconfig.Access{Deny: []string{pattern}}).check(name, anonymous.Caller) == nil {
				t.Fatalf("%q does not deny the %s %q", pattern, k, name)
			}
		}
	})
}

func BenchmarkCall(b *testing.B) {
	issuer := issuertest.Start(b, "127.0.0.1")
	provider := proxyconfig.Provider{Name: "corp", Issuer: issuer.URL, Audiences: []string{"wiki"}}
	rule := proxyconfig.Rule{Names: []string{"sea*"}, Require: proxyconfig.Requirement{Groups: []string{"staff"}}}
	guarded := enforcing(b, proxyconfig.Policy{
		Authentication: &proxyconfig.Authentication{OIDC: []proxyconfig.OIDC{{Provider: provider, CABundle: issuer.CABundle}}},
		Controls:       proxyconfig.Controls{Tools: &proxyconfig.Access{Deny: []string{"drop_*"}, Rules: []proxyconfig.Rule{rule}}},
	}, io.Discard)
	authorization := []string{"Bearer " + issuer.Token("alice", "wiki", issuertest.Claims{"groups": "staff"})}
	for name, h := range map[string]http.Handler{"open": emptyResult, "token and rules": guarded.Handler(emptyResult)} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				r := callFrom("client")
				r.Header["Authorization"] = authorization
				if w := answer(h, r); w.Code != http.StatusOK {
					b.Fatal(w.Body)
				}
			}
		})
	}
}
