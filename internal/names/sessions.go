package names

// FirstSessionKey is the entry that the operator puts in a new Secret of session keys.
const FirstSessionKey = "key-1"

// AnnotationSessionKeys is on a pod that is older than its Secret of session keys, whose UID it holds.
const AnnotationSessionKeys = "outrigger.dev/session-keys-uid"

// Annotations of an MCPServer's Deployment, by which a new proxy image reaches a few servers at a time.
const (
	// AnnotationProxyImage is the proxy image that the pod template was made with.
	AnnotationProxyImage = "outrigger.dev/template-proxy-image"
	// AnnotationTemplateInputs is a digest of what the user gave for the pod template. Kubernetes
	// copies it to the ReplicaSet, where it also tells the pods of an earlier spec.
	AnnotationTemplateInputs = "outrigger.dev/template-inputs"
)

// Replicas names what the replicas of one server share.
type Replicas struct {
	// Service is the headless Service by which they find each other.
	Service string
	// Secret holds their session keys.
	Secret string
}

// ServerReplicas is for an MCPServer.
func ServerReplicas(name string) Replicas {
	return Replicas{Service: Label(name, "-peers"), Secret: Label(name, "-session-keys")}
}

// WorkloadReplicas is for a workload with injected proxies. The suffixes differ from an MCPServer's,
// so that no two servers can come to share a key.
func WorkloadReplicas(kind, name string) Replicas {
	return Replicas{Service: Label(Workload(kind, name), "-proxies"), Secret: Label(Workload(kind, name), "-proxy-keys")}
}

// Host is the DNS name of the Service. With the cluster's domain it is absolute, which saves look-ups.
func (r Replicas) Host(namespace, clusterDomain string) string {
	host := r.Service + "." + namespace + ".svc"
	if clusterDomain == "" {
		return host
	}
	return host + "." + clusterDomain + "."
}
