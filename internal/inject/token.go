package inject

import (
	"path"

	corev1 "k8s.io/api/core/v1"

	"github.com/outrigger-mcp/outrigger/internal/names"
)

// tokenLifetime, in seconds, is Kubernetes' default. The kubelet replaces a token before it expires.
const tokenLifetime = 3600

// serverToken projects the pod's ServiceAccount token for one server, and tells the agent where it is.
func serverToken(agent *target, server, audience string, imported map[string]bool) corev1.VolumeProjection {
	file := path.Join("tokens", server)
	if variable := names.ServerTokenVariable(server); !imported[variable] {
		agent.defaultEnv(corev1.EnvVar{Name: variable, Value: path.Join(names.ClientConfigDir, file)})
	}
	return corev1.VolumeProjection{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{
		Audience: audience, ExpirationSeconds: new(int64(tokenLifetime)), Path: file,
	}}
}
