# Configures crd-ref-docs, which `make generate` runs to write docs/api.md.
processor:
  ignoreTypes: ["List$"]
  ignoreFields: ["TypeMeta$"]
render:
  kubernetesVersion: "1.34"
