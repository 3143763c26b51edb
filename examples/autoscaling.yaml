# An autoscaler that targets the MCPServer. That needs runtime.replicas; without it, target the Deployment.
apiVersion: outrigger.dev/v1alpha1
kind: MCPServer
metadata:
  name: search
spec:
  source:
    containerImage:
      ref: registry.example.com/search-mcp:5
  config:
    port: 8080
  runtime:
    replicas: 2
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: search
spec:
  scaleTargetRef: {apiVersion: outrigger.dev/v1alpha1, kind: MCPServer, name: search}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
