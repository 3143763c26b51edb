package render

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/outrigger-mcp/outrigger/api/v1alpha1"
)

const (
	dnsPort   = 53
	httpPort  = 80
	httpsPort = 443
)

// RestrictsEgress reports whether the spec limits what the pods may reach.
func RestrictsEgress(spec *v1alpha1.MCPServerSpec) bool {
	return len(spec.Network.EgressTo) > 0 || len(spec.Network.EgressPorts) > 0
}

// RegistrySecret names the Secret that describes a package's registry, if there is one.
func RegistrySecret(spec *v1alpha1.MCPServerSpec) *v1alpha1.LocalReference {
	if options := packageOptions(spec); options != nil {
		return options.RegistrySecret
	}
	return nil
}

// NetworkWarnings tell where the NetworkPolicy does less than the spec seems to ask.
func NetworkWarnings(server *v1alpha1.MCPServer, defaults Defaults, facts Facts) (warnings []string) {
	if !RestrictsEgress(&server.Spec) {
		if server.Spec.Network.DNSEgressPeer != nil {
			return []string{"spec.network.dnsEgressPeer has no effect without egressTo or egressPorts"}
		}
		return nil
	}
	r := renderer{server: server, spec: &server.Spec, defaults: defaults, facts: facts}
	for _, need := range r.needs() {
		if rule := r.reach(need); len(rule.To) == 0 {
			warnings = append(warnings, fmt.Sprintf(
				"egress to port %s is open to any address, since a NetworkPolicy cannot name the host of %s (the chart's networkPolicy.%s narrows it)",
				rule.Ports[0].Port, need.what, need.setting))
		}
	}
	return slices.Compact(warnings)
}

func (r renderer) egress(i isolation) []networkingv1.NetworkPolicyEgressRule {
	network := r.spec.Network
	dns := networkingv1.NetworkPolicyEgressRule{
		Ports: append(tcpPorts(dnsPort), networkingv1.NetworkPolicyPort{Protocol: new(corev1.ProtocolUDP), Port: new(intstr.FromInt32(dnsPort))}),
	}
	if network.DNSEgressPeer != nil {
		dns.To = policyPeers(*network.DNSEgressPeer)
	}
	rules := []networkingv1.NetworkPolicyEgressRule{dns, {To: policyPeers(network.EgressTo...), Ports: network.EgressPorts}}
	if i.proxy != nil {
		rules = append(rules, networkingv1.NetworkPolicyEgressRule{To: i.replicas(), Ports: tcpPorts(i.proxy.Peer)})
	}
	for _, need := range r.needs() {
		rule := r.reach(need)
		if !slices.ContainsFunc(rules, func(other networkingv1.NetworkPolicyEgressRule) bool { return reflect.DeepEqual(other, rule) }) {
			rules = append(rules, rule)
		}
	}
	return rules
}

// need is a host without which the pods cannot work.
type need struct {
	what string
	// url is empty for a public registry.
	url string
	// within is where the operator was told that such hosts are, under the name setting.
	within  []networkingv1.NetworkPolicyPeer
	setting string
}

func (r renderer) needs() (needs []need) {
	if policy := r.facts.Policy; policy != nil && policy.Spec.Authentication != nil {
		for _, provider := range policy.Spec.Authentication.OIDC {
			keys := string(cmp.Or(provider.JWKSURL, provider.Issuer))
			needs = append(needs, need{"the issuer's keys", keys, r.defaults.Peers.Issuers, "issuers"})
		}
	}
	if packageOptions(r.spec) != nil {
		base, _ := r.installCommand()
		needs = append(needs, need{"the package registry", cmp.Or(r.facts.RegistryURL, base.Registry), r.defaults.Peers.Registries, "registries"})
	}
	return needs
}

// reach is the narrowest rule that is sure to let the pods through to a host.
func (r renderer) reach(n need) networkingv1.NetworkPolicyEgressRule {
	host, port := hostAndPort(n.url)
	if address, err := netip.ParseAddr(host); err == nil {
		only := &networkingv1.IPBlock{CIDR: netip.PrefixFrom(address, address.BitLen()).String()}
		return networkingv1.NetworkPolicyEgressRule{To: []networkingv1.NetworkPolicyPeer{{IPBlock: only}}, Ports: tcpPorts(port)}
	}
	if namespace, isService := r.serviceNamespace(host); isService {
		// A NetworkPolicy sees the pod and the port behind a Service, and the URL tells neither.
		return networkingv1.NetworkPolicyEgressRule{To: []networkingv1.NetworkPolicyPeer{PodsIn(namespace, nil)}}
	}
	return networkingv1.NetworkPolicyEgressRule{To: n.within, Ports: tcpPorts(port)}
}

// serviceNamespace knows a Service by the names "name", "name.namespace.svc", and that with the cluster's domain.
func (r renderer) serviceNamespace(host string) (string, bool) {
	parts := strings.Split(strings.TrimSuffix(host, "."+r.defaults.ClusterDomain), ".")
	switch last := len(parts) - 1; {
	case last == 0 && host != "":
		return r.server.Namespace, true
	case last >= 2 && parts[last] == "svc":
		return parts[last-1], true
	}
	return "", false
}

func hostAndPort(address string) (string, int32) {
	parsed, err := url.Parse(address)
	if err != nil {
		return "", httpsPort
	}
	host := strings.TrimSuffix(strings.ToLower(parsed.Hostname()), ".")
	if port, err := strconv.ParseUint(parsed.Port(), 10, 16); err == nil {
		return host, int32(port)
	}
	if parsed.Scheme == "http" {
		return host, httpPort
	}
	return host, httpsPort
}
