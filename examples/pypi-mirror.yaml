# A Python package from a private index. Only the installer can read the Secret.
apiVersion: v1
kind: Secret
metadata:
  name: mirror
stringData:
  url: https://packages.example.com/simple
  token: replace-me
---
apiVersion: outrigger.dev/v1alpha1
kind: MCPServer
metadata:
  name: reports
spec:
  source:
    pypi:
      package: reports-mcp
      version: "3.1.0"
      registrySecret: {name: mirror}
