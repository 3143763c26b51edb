# An agent that is told where the server wiki is, in MCP_WIKI_URL and in /etc/outrigger/mcp.json.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent
spec:
  selector:
    matchLabels: {app: agent}
  template:
    metadata:
      labels: {app: agent}
      annotations:
        outrigger.dev/servers: wiki
    spec:
      containers:
        - name: agent
          image: example.com/agent:1.0
