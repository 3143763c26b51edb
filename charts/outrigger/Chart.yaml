apiVersion: v2
name: outrigger
description: Runs MCP servers on Kubernetes.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [mcp, model-context-protocol, operator]
