# A published npm package, with no image to build.
apiVersion: outrigger.dev/v1alpha1
kind: MCPServer
metadata:
  name: everything
spec:
  source:
    npm: {package: "@modelcontextprotocol/server-everything", version: "2026.8.31"}
