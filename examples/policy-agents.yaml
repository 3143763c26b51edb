# A server that only the ServiceAccount planner may call, and an agent that runs as it. The agent finds
# the server in MCP_WIKI_URL, and the path of its bearer token in MCP_WIKI_TOKEN_FILE.
apiVersion: outrigger.dev/v1alpha1
kind: MCPPolicy
metadata:
  name: agents
spec:
  authentication:
    serviceAccounts:
      allow: ["default/planner"] # namespace/name
  tools:
    allow: [search, "read_*"]
  audit: {enabled: true}
---
apiVersion: outrigger.dev/v1alpha1
kind: MCPServer
metadata:
  name: wiki
spec:
  source:
    containerImage: {ref: registry.example.com/wiki-mcp:1.0}
  config:
    port: 8080
  policyRef: {name: agents}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: planner
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: planner
spec:
  selector:
    matchLabels: {app: planner}
  template:
    metadata:
      labels: {app: planner}
      annotations:
        outrigger.dev/servers: wiki
    spec:
      serviceAccountName: planner
      containers:
        - name: agent
          image: example.com/agent:1.0
