# A server that only the agents' namespace may call, and that may reach only its database.
apiVersion: outrigger.dev/v1alpha1
kind: MCPServer
metadata:
  name: orders
spec:
  source:
    containerImage: {ref: registry.example.com/orders-mcp:1.0}
  config:
    port: 8080
  network:
    ingressFrom:
      - namespaceSelector:
          matchLabels: {kubernetes.io/metadata.name: agents}
    egressTo:
      - ipBlock: {cidr: 10.20.0.0/16}
    egressPorts:
      - port: 5432
    dnsEgressPeer:
      namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: kube-system}
      podSelector:
        matchLabels: {k8s-app: kube-dns}
