# A Deployment of your own gets a Service and a recurring check. It is never edited.
apiVersion: outrigger.dev/v1alpha1
kind: MCPServer
metadata:
  name: crm-tools
spec:
  workloadRef: {kind: Deployment, name: crm}
  config:
    port: 9000
