package monitor

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/outrigger-mcp/outrigger/internal/mcpcheck"
	"github.com/outrigger-mcp/outrigger/internal/proxyconfig"
)

const (
	dialTimeout    = 3 * time.Second
	statusTimeout  = 5 * time.Second
	maxStatusBytes = 64 << 10
)

type httpChecker struct {
	target Target
	client *http.Client
	dialer net.Dialer
	direct *mcpcheck.Checker
}

func newHTTPChecker(target Target) checker {
	c := &httpChecker{target: target, dialer: net.Dialer{Timeout: dialTimeout}}
	config := &tls.Config{InsecureSkipVerify: target.SkipVerify, MinVersion: tls.VersionTLS12}
	if target.CABundle != "" {
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM([]byte(target.CABundle))
	}
	c.client = &http.Client{
		// A new connection for each check proves that the Service still routes.
		Transport:     &http.Transport{DialContext: c.dialer.DialContext, TLSClientConfig: config, DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	if target.URL != "" && len(target.Proxies) == 0 {
		c.direct = mcpcheck.New(target.URL, c.client)
	}
	return c
}

func (c *httpChecker) check(ctx context.Context) Result {
	var result Result
	if c.target.Suspect != "" {
		// A proxy that does not answer is still starting; the pod's status tells if it is worse.
		result.Suspect, _ = c.proxyStatus(ctx, c.target.Suspect)
	}
	switch {
	case c.direct != nil:
		result.Serving = c.direct.Check(ctx)
	case c.target.URL != "":
		result.Serving = c.askProxies(ctx)
	}
	return result
}

func (c *httpChecker) close() {
	if c.direct != nil {
		c.direct.Close()
	}
}

func (c *httpChecker) askProxies(ctx context.Context) (status proxyconfig.Status) {
	for _, address := range c.target.Proxies {
		var err error
		if status, err = c.proxyStatus(ctx, address); err != nil {
			status = mcpcheck.Failure(proxyconfig.CauseProtocol,
				"the operator cannot read the proxy's status at %s; a NetworkPolicy must admit it to that port", address)
		}
		if status.Healthy {
			break
		}
	}
	if status.Healthy && !c.serviceAccepts(ctx) {
		return mcpcheck.Failure(proxyconfig.CauseProtocol,
			"the pods answer, but the operator cannot connect to %s; check NetworkPolicies, DNS and the chart's clusterDomain", c.target.URL)
	}
	return status
}

func (c *httpChecker) serviceAccepts(ctx context.Context) bool {
	service, err := url.Parse(c.target.URL)
	if err != nil {
		return false
	}
	conn, err := c.dialer.DialContext(ctx, "tcp", service.Host)
	return err == nil && conn.Close() == nil
}

func (c *httpChecker) proxyStatus(ctx context.Context, address string) (status proxyconfig.Status, err error) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+proxyconfig.StatusPath, nil)
	if err != nil {
		return status, err
	}
	response, err := c.client.Do(request)
	if err != nil {
		return status, err
	}
	defer response.Body.Close()
	if err := json.NewDecoder(io.LimitReader(response.Body, maxStatusBytes)).Decode(&status); err != nil {
		return proxyconfig.Status{}, fmt.Errorf("decode the proxy's status: %w", err)
	}
	return status, nil
}
