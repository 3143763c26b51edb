package names

// How a pod names its policy.
const (
	// AnnotationPolicy names the MCPPolicy of an injected pod. It implies AnnotationInject.
	AnnotationPolicy = "outrigger.dev/policy"
	// LabelPolicy is on each pod whose proxy enforces a policy. Policy gives its value.
	LabelPolicy = "outrigger.dev/policy"
	// AnnotationPolicyRevision changes with the policy, which makes the kubelet update the pod's copy at once.
	AnnotationPolicyRevision = "outrigger.dev/policy-revision"
)

// PolicyKey is the key of the Secret that PolicySecret names.
const PolicyKey = "policy.json"

// ConnectionAudienceKey is the key of a <name>-connection ConfigMap with the audience that a ServiceAccount token needs.
const ConnectionAudienceKey = "audience"

// Policy is the value of LabelPolicy.
func Policy(name string) string { return Label(name, "") }

// PolicySecret names the Secret from which pods read a policy.
func PolicySecret(name string) string { return Subdomain(name, "-outrigger-policy") }

// ServerID names the server behind a Service. It is the default audience of ServiceAccount tokens,
// and its prefix keeps it from ever being the API server's.
func ServerID(namespace, service string) string { return "outrigger.dev/" + namespace + "/" + service }
