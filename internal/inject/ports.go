package inject

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/outrigger-mcp/outrigger/internal/sidecar"
)

// Ports returns where the server and the proxy listen in the pods of a template. The server's port is
// zero if it cannot be told.
func Ports(template *corev1.PodTemplateSpec) (server int32, proxy sidecar.Ports) {
	e := &edit{pod: &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}}
	server, _ = serverPort(e)
	proxy = proxyPorts(e.pod, server)
	proxy.MCP = ProxyEndpoint(template).Port
	return server, proxy
}
