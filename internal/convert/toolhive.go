package convert

import (
	"cmp"
	"strconv"

	"github.com/outrigger-mcp/outrigger/api/v1alpha1"
	"github.com/outrigger-mcp/outrigger/internal/names"
)

const (
	toolHiveDefaultPort = 8080
	toolHiveContainer   = "mcp"
)

// fromToolHive reads ToolHive's MCPServer, in v1beta1 and with the earlier names of v1alpha1.
func (c *converter) fromToolHive(root field) *server {
	s, spec := newServer(root), root.at("spec")
	if spec.at("image").text() == "" {
		spec.at("image").refusef("is required")
	}
	s.carry(spec, map[string]string{
		"image": "source.containerImage.ref", "args": "config.arguments", "serviceAccount": "runtime.security.serviceAccountName",
		"resourceOverrides.proxyDeployment.imagePullSecrets": "source.containerImage.imagePullSecrets",
	})
	for _, variable := range spec.at("env").items() {
		s.setEnv(variable.at("name").text(), variable.at("value").text())
	}
	for _, secret := range spec.at("secrets").items() {
		key := secret.at("key").text()
		s.setSecretEnv(cmp.Or(secret.at("targetEnvName").text(), key), secret.at("name").text(), key)
	}
	for _, path := range []string{"limits.cpu", "limits.memory", "requests.cpu", "requests.memory"} {
		s.spec.set("runtime.resources."+path, spec.at("resources."+path).text())
	}
	s.toolHiveTransport(spec)
	s.toolHiveReplicas(spec)
	s.toolHivePod(spec.at("podTemplateSpec"))
	s.toolHivePolicy(spec)

	spec.at("volumes").drop("a node's directories are never mounted; use a claim in config.storage")
	spec.at("sessionStorage").drop("sessions need no store here")
	spec.at("sessionAffinity").drop("any replica can take any request of a session", "ClientIP")
	spec.at("proxyMode").drop("clients use Streamable HTTP", "streamable-http")
	spec.at("trustProxyHeaders").drop("", false)
	spec.at("telemetryConfigRef").drop("set the OTEL_ variables for all proxies in the chart")
	s.noteConfinement(spec)
	return s
}

func (s *server) toolHiveTransport(spec field) {
	transport := cmp.Or(spec.at("transport").text(), "stdio")
	port := spec.at("mcpPort").number(spec.at("targetPort").number(toolHiveDefaultPort))
	former := spec.at("proxyPort").number(spec.at("port").number(toolHiveDefaultPort))
	// Many images choose their transport by these variables.
	s.setEnv("MCP_TRANSPORT", transport)
	switch transport {
	case "stdio":
		port = names.ProxyPort
		s.spec.set("mcp.sessions.isolation", string(v1alpha1.IsolationShared))
	case "streamable-http":
		s.spec.set("config.port", port)
		s.setEnv("MCP_HOST", "0.0.0.0")
		s.setEnv("MCP_PORT", strconv.FormatInt(port, 10))
		s.setEnv("FASTMCP_PORT", strconv.FormatInt(port, 10))
	default:
		spec.at("transport").refusef("%s is not served here; switch the server to streamable-http or stdio", transport)
	}
	spec.notef("clients now use the Service %s on port %d, and not mcp-%s-proxy on port %d", names.Server(s.name()), port, s.name(), former)
}

// toolHiveReplicas counts servers: there, replicas counts the proxies, which run apart.
func (s *server) toolHiveReplicas(spec field) {
	s.spec.set("runtime.replicas", spec.at("backendReplicas").take())
	if spec.at("replicas").value == int64(0) {
		s.spec.set("runtime.replicas", spec.at("replicas").take())
	} else {
		spec.at("replicas").drop("each pod has its own proxy, and backendReplicas gives their number", int64(1))
	}
}

func (s *server) toolHivePod(template field) {
	s.carry(template, map[string]string{
		"metadata.labels": "extraLabels", "metadata.annotations": "extraAnnotations",
		"spec.serviceAccountName": "runtime.security.serviceAccountName", "spec.securityContext": "runtime.security.podSecurityContext",
	})
	pod := template.at("spec")
	for _, name := range []string{"nodeSelector", "tolerations", "affinity", "topologySpreadConstraints", "priorityClassName", "runtimeClassName"} {
		s.spec.set("runtime.scheduling."+name, pod.at(name).take())
	}
	known := map[any]bool{}
	for _, secret := range s.spec.list("source.containerImage.imagePullSecrets") {
		fields, _ := secret.(map[string]any)
		known[scalar(fields["name"])] = true
	}
	for _, secret := range pod.at("imagePullSecrets").items() {
		if name := secret.at("name").text(); !known[name] {
			s.spec.add("source.containerImage.imagePullSecrets", object{"name": name})
		}
	}
	for _, container := range pod.at("containers").items() {
		if container.at("name").text() != toolHiveContainer {
			container.dropGuard(keepSidecar)
			continue
		}
		s.carry(container, map[string]string{
			"command": "config.command", "envFrom": "config.envFrom", "imagePullPolicy": "source.containerImage.pullPolicy",
			"resources": "runtime.resources", "securityContext": "runtime.security.securityContext",
			"livenessProbe": "runtime.health.livenessProbe", "readinessProbe": "runtime.health.readinessProbe", "startupProbe": "runtime.health.startupProbe",
		})
		if s.spec.get("config.arguments") == nil {
			s.spec.set("config.arguments", container.at("args").take())
		}
		for _, variable := range container.at("env").items() {
			fields, ok := variable.take().(map[string]any)
			if variable.expect(ok, "an object"); ok {
				s.putEnv(fields)
			}
		}
		s.mount(container.at("volumeMounts"), pod.at("volumes"))
	}
}
