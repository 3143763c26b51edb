# An image that speaks Streamable HTTP. Changing the Secret rolls the pods.
apiVersion: v1
kind: Secret
metadata:
  name: wiki
stringData:
  token: replace-me
---
apiVersion: outrigger.dev/v1alpha1
kind: MCPServer
metadata:
  name: wiki
spec:
  source:
    containerImage:
      ref: registry.example.com/wiki-mcp:1.4
  config:
    port: 8080
    env:
      - name: WIKI_TOKEN
        valueFrom:
          secretKeyRef: {name: wiki, key: token}
