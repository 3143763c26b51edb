package chart_test

import (
	"slices"
	"strings"
	"testing"
)

func TestNetworkPeersReachTheOperator(t *testing.T) {
	const want = `--network-peers={"gateways":[{"namespaceSelector":{}}],"issuers":[{"ipBlock":{"cidr":"192.0.2.0/24"}}],"prometheus":[],"registries":[]}`
	args := operatorContainer(t, "networkPolicy: {prometheus: [], gateways: [{namespaceSelector: {}}], issuers: [{ipBlock: {cidr: 192.0.2.0/24}}]}").Args
	if !slices.Contains(args, want) {
		t.Errorf("%q lacks %s", args, want)
	}
}

func TestAPeerThatWouldSpoilEveryNetworkPolicyIsRefused(t *testing.T) {
	for _, peer := range []string{"{}", "{ipBlock: {cidr: 192.0.2.1}}", "{ipBlock: {cidr: 192.0.2.0/24}, podSelector: {}}", "{podSelector: {app: a}}"} {
		if _, err := helmTemplate("networkPolicy: {gateways: [" + peer + "]}"); err == nil || !strings.Contains(err.Error(), "gateways") {
			t.Errorf("%s gave %v", peer, err)
		}
	}
}
