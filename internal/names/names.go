// Package names holds the keys, ports and derived object names that users and other tools rely on.
package names

// Default ports of the proxy.
const (
	ProxyPort = 7777
	AdminPort = 7778
)

// Names inside a pod and its Service.
const (
	ServerContainer = "mcp-server"
	ProxyContainer  = "outrigger-proxy"
	MCPPortName     = "mcp"
	AdminPortName   = "outrigger-admin"
	DefaultPath     = "/mcp"
)

// Operator is the field manager, the event source and the value of LabelManagedBy.
const Operator = "outrigger"

// Labels.
const (
	// LabelManagedBy is on every object that the operator creates; its caches hold no others in full.
	LabelManagedBy = "app.kubernetes.io/managed-by"
	// LabelServer selects the pods of one MCPServer.
	LabelServer = "outrigger.dev/server"
)

// Annotations of an MCPServer and its pods.
const (
	// AnnotationRestartOnChange set to "false" stops a changed Secret or ConfigMap from rolling the pods.
	AnnotationRestartOnChange = "outrigger.dev/restart-on-change"
	// AnnotationConfigHash is a keyed digest of the Secrets and ConfigMaps that a pod was made for.
	AnnotationConfigHash = "outrigger.dev/config-hash"
	// AnnotationDefaultContainer tells kubectl which container is meant.
	AnnotationDefaultContainer = "kubectl.kubernetes.io/default-container"
)

// Keys of a <name>-connection ConfigMap.
const (
	ConnectionURLKey  = "url"
	ConnectionJSONKey = "mcp.json"
)

// EnvDefaultPullSecrets lists the operator's default image pull secrets, separated by commas.
const EnvDefaultPullSecrets = "OUTRIGGER_DEFAULT_IMAGE_PULL_SECRETS"
