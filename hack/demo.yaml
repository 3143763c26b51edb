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
