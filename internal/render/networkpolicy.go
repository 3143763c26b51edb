package render

import (
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/outrigger-mcp/outrigger/api/v1alpha1"
	"github.com/outrigger-mcp/outrigger/internal/names"
	"github.com/outrigger-mcp/outrigger/internal/sidecar"
)

// gatewayNameLabel is on the pods that an implementation of the Gateway API runs for one Gateway.
const gatewayNameLabel = "gateway.networking.k8s.io/gateway-name"

// Peers say where the parts of the cluster are that every NetworkPolicy must let through.
type Peers struct {
	// Operator are the operator's own pods.
	Operator []networkingv1.NetworkPolicyPeer `json:"-"`
	// Prometheus may reach the proxy's admin port.
	Prometheus []networkingv1.NetworkPolicyPeer `json:"prometheus"`
	// Gateways are the data planes that do not run beside their Gateway under gatewayNameLabel.
	Gateways []networkingv1.NetworkPolicyPeer `json:"gateways"`
	// Issuers and Registries hold the hosts that are known only by a DNS name. Empty means anywhere.
	Issuers    []networkingv1.NetworkPolicyPeer `json:"issuers"`
	Registries []networkingv1.NetworkPolicyPeer `json:"registries"`
}

// isIsolated reports whether the server's pods get a NetworkPolicy.
func isIsolated(spec *v1alpha1.MCPServerSpec) bool {
	return spec.Source != nil && (spec.PolicyRef != nil || len(spec.Network.IngressFrom) > 0 || RestrictsEgress(spec))
}

func (r renderer) networkPolicy() *networkingv1.NetworkPolicy {
	isolation := isolation{pods: Selector(r.server), peers: r.defaults.Peers, clients: r.clients()}
	if HasProxy(r.spec) {
		isolation.proxy = new(r.proxy().Ports)
	}
	// A Service of the user's may lead past the proxy. Such a server cannot have a policy.
	if !HasProxy(r.spec) || r.spec.ServiceRef != nil {
		isolation.serverPort = r.spec.Config.Port
	}
	policy := isolation.policy(r.meta(names.Server(r.server.Name)))
	if RestrictsEgress(r.spec) {
		policy.Spec.PolicyTypes = append(policy.Spec.PolicyTypes, networkingv1.PolicyTypeEgress)
		policy.Spec.Egress = r.egress(isolation)
	}
	return policy
}

// NetworkPolicy closes every port of the injected pods but the proxy's.
func (w Workload) NetworkPolicy(proxy sidecar.Ports, defaults Defaults) *networkingv1.NetworkPolicy {
	return isolation{pods: w.ProxyPods(), peers: defaults.Peers, proxy: &proxy}.policy(w.meta(names.ProxyService(w.Name)))
}

// clients returns nil if they may come from anywhere.
func (r renderer) clients() []networkingv1.NetworkPolicyPeer {
	if len(r.spec.Network.IngressFrom) == 0 {
		return nil
	}
	clients := policyPeers(r.spec.Network.IngressFrom...)
	gateway := r.facts.Gateway
	if gateway.Name == "" {
		return clients
	}
	// A Gateway's name can be too long for a label, and then no pod has it.
	if validation.IsValidLabelValue(gateway.Name) == nil {
		clients = append(clients, PodsIn(gateway.Namespace, map[string]string{gatewayNameLabel: gateway.Name}))
	}
	return append(clients, r.defaults.Peers.Gateways...)
}

// isolation is the ingress half of a NetworkPolicy, for managed and injected pods alike.
type isolation struct {
	pods  map[string]string
	peers Peers
	// clients is nil if they may come from anywhere.
	clients []networkingv1.NetworkPolicyPeer
	// proxy is nil if the pods have none.
	proxy *sidecar.Ports
	// serverPort is set if clients reach the server's own port.
	serverPort int32
}

func (i isolation) policy(meta metav1.ObjectMeta) *networkingv1.NetworkPolicy {
	var served []int32
	if i.proxy != nil {
		served = append(served, i.proxy.MCP)
	}
	if i.serverPort != 0 {
		served = append(served, i.serverPort)
	}
	rules := []networkingv1.NetworkPolicyIngressRule{{From: i.clients, Ports: tcpPorts(served...)}}
	admit := func(from []networkingv1.NetworkPolicyPeer, ports ...int32) {
		// A rule with no peers would admit everybody.
		if len(from) > 0 {
			rules = append(rules, networkingv1.NetworkPolicyIngressRule{From: from, Ports: tcpPorts(ports...)})
		}
	}
	if i.proxy == nil {
		admit(i.peers.Operator, served...)
	} else {
		admit(i.peers.Operator, append(served, i.proxy.Admin)...)
		admit(i.replicas(), i.proxy.Peer)
		admit(i.peers.Prometheus, i.proxy.Admin)
	}
	return &networkingv1.NetworkPolicy{
		TypeMeta:   metav1.TypeMeta{APIVersion: networkingv1.SchemeGroupVersion.String(), Kind: "NetworkPolicy"},
		ObjectMeta: meta,
		Spec: networkingv1.NetworkPolicySpec{
			PodSelector: metav1.LabelSelector{MatchLabels: i.pods},
			PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress},
			Ingress:     rules,
		},
	}
}

func (i isolation) replicas() []networkingv1.NetworkPolicyPeer {
	return []networkingv1.NetworkPolicyPeer{{PodSelector: &metav1.LabelSelector{MatchLabels: i.pods}}}
}

// PodsIn chooses the pods of one namespace that have the labels.
func PodsIn(namespace string, labels map[string]string) networkingv1.NetworkPolicyPeer {
	return networkingv1.NetworkPolicyPeer{
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: namespace}},
		PodSelector:       &metav1.LabelSelector{MatchLabels: labels},
	}
}

func policyPeers(given ...v1alpha1.NetworkPeer) (peers []networkingv1.NetworkPolicyPeer) {
	for _, peer := range given {
		peers = append(peers, networkingv1.NetworkPolicyPeer{
			PodSelector:       peer.PodSelector,
			NamespaceSelector: peer.NamespaceSelector,
			IPBlock:           (*networkingv1.IPBlock)(peer.IPBlock),
		})
	}
	return peers
}

func tcpPorts(numbers ...int32) (ports []networkingv1.NetworkPolicyPort) {
	for _, number := range numbers {
		ports = append(ports, networkingv1.NetworkPolicyPort{Protocol: new(corev1.ProtocolTCP), Port: new(intstr.FromInt32(number))})
	}
	return ports
}

// checkNetwork does what a CRD's rules can do only from Kubernetes 1.31 on.
func checkNetwork(network *v1alpha1.NetworkConfig) error {
	peers := slices.Concat(network.IngressFrom, network.EgressTo)
	if network.DNSEgressPeer != nil {
		peers = append(peers, *network.DNSEgressPeer)
	}
	for _, peer := range peers {
		if peer.IPBlock == nil {
			continue
		}
		whole, err := netip.ParsePrefix(peer.IPBlock.CIDR)
		if err != nil {
			return fmt.Errorf("spec.network has the cidr %q, which is no address range", peer.IPBlock.CIDR)
		}
		for _, except := range peer.IPBlock.Except {
			if part, err := netip.ParsePrefix(except); err != nil || part.Bits() <= whole.Bits() || !whole.Contains(part.Addr()) {
				return fmt.Errorf("spec.network excepts %s from %s, but it is not a smaller range inside it", except, whole)
			}
		}
	}
	return nil
}
