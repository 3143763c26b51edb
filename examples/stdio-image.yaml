# An image that speaks stdio: it has no port. Its entry point is read from the registry.
apiVersion: outrigger.dev/v1alpha1
kind: MCPServer
metadata:
  name: fetch
spec:
  source:
    containerImage:
      ref: registry.example.com/fetch-mcp:2
