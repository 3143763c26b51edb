# An MCP server that you already run. The annotation adds the proxy, the Service wiki-mcp and the
# ConfigMap wiki-connection.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: wiki
spec:
  selector:
    matchLabels: {app: wiki}
  template:
    metadata:
      labels: {app: wiki}
      annotations:
        outrigger.dev/inject: "true"
    spec:
      containers:
        - name: wiki
          image: example.com/wiki-mcp:1.0
          ports:
            - containerPort: 8080
