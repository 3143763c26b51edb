package monitor

import (
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/outrigger-mcp/outrigger/internal/proxyconfig"
)

func checkOnce(t *testing.T, target Target) Result {
	c := newHTTPChecker(target)
	defer c.close()
	return c.check(t.Context())
}

func TestATLSServerIsCheckedAgainstItsCA(t *testing.T) {
	server := mcp.NewServer(&mcp.Implementation{Name: "wiki"}, nil)
	web := httptest.NewTLSServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	defer web.Close()
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw}))

	if got := checkOnce(t, Target{URL: web.URL}).Serving; got.Cause != proxyconfig.CauseTLS {
		t.Errorf("with the public roots: %+v", got)
	}
	for _, target := range []Target{{URL: web.URL, CABundle: ca}, {URL: web.URL, SkipVerify: true}} {
		if got := checkOnce(t, target).Serving; !got.Healthy || got.Server.Name != "wiki" {
			t.Errorf("with %+v: %+v", target, got)
		}
	}
	for session := range server.Sessions() {
		t.Errorf("session %s is left", session.ID())
	}
}

func TestAProxiedServerNeedsAHealthyProxyAndAService(t *testing.T) {
	proxy := func(status proxyconfig.Status) string {
		admin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(status) }))
		t.Cleanup(admin.Close)
		return admin.Listener.Addr().String()
	}
	healthy, failing := proxy(proxyconfig.Status{Healthy: true}), proxy(proxyconfig.Status{Message: "wrong path"})
	gone := httptest.NewServer(nil)
	gone.Close()

	got := checkOnce(t, Target{URL: "http://" + healthy, Proxies: []string{failing, healthy}, Suspect: failing})
	if !got.Serving.Healthy || got.Suspect.Message != "wrong path" {
		t.Errorf("got %+v", got)
	}
	for want, target := range map[string]Target{
		"wrong path":              {URL: "http://" + healthy, Proxies: []string{failing}},
		"cannot connect to":       {URL: gone.URL, Proxies: []string{healthy}},
		"cannot read the proxy's": {URL: "http://" + healthy, Proxies: []string{gone.Listener.Addr().String()}},
	} {
		if got := checkOnce(t, target).Serving; got.Healthy || !strings.Contains(got.Message, want) {
			t.Errorf("got %+v, want %q", got, want)
		}
	}
}
