# Two callers with API keys, of whom only ci may write. The file also works with no cluster:
#   outrigger-proxy --policy examples/policy-api-keys.yaml --upstream http://localhost:8080/mcp
apiVersion: outrigger.dev/v1alpha1
kind: MCPPolicy
metadata:
  name: keys
spec:
  authentication:
    apiKeys: {secretName: wiki-keys}
  tools:
    rules:
      - names: ["write_*"]
        require: {subjects: [ci]}
---
apiVersion: v1
kind: Secret
metadata:
  name: wiki-keys
stringData: # Replace each with the output of: openssl rand -hex 32
  ci: replace-this-key
  dashboard: replace-this-key-too
