# The servers of `make demo`, which calls the tool echo of each.
apiVersion: outrigger.dev/v1alpha1
kind: MCPServer
metadata:
  name: hello
spec:
  source:
    containerImage:
      ref: outrigger.local/testserver:dev
  config:
    port: 8080
---
# With no port, a server speaks stdio. Its image is in no registry, so the command is spelled out.
apiVersion: outrigger.dev/v1alpha1
kind: MCPServer
metadata:
  name: hello-stdio
spec:
  source:
    containerImage:
      ref: outrigger.local/testserver:dev
  config:
    command: [/testserver, --stdio]
