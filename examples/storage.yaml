# A stdio server that keeps files on a claim. One process serves all sessions, so that one writes.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: notes
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: outrigger.dev/v1alpha1
kind: MCPServer
metadata:
  name: notes
spec:
  source:
    containerImage:
      ref: registry.example.com/notes-mcp:2
  config:
    storage:
      - path: /data
        source:
          persistentVolumeClaim: {claimName: notes}
  runtime:
    security:
      podSecurityContext: {fsGroup: 2000}
  mcp:
    sessions: {isolation: Shared}
