{{- if .Values.rbac.aggregateToDefaultRoles }}
{{- $resources := include "outrigger.crdNames" . | replace ".outrigger.dev" "" }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "outrigger.fullname" . }}-view
  labels:
    {{- include "outrigger.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [outrigger.dev]
    resources: {{ $resources }}
    verbs: [get, list, watch]
  - apiGroups: [outrigger.dev]
    resources: [mcpservers/status, mcpservers/scale]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "outrigger.fullname" . }}-edit
  labels:
    {{- include "outrigger.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [outrigger.dev]
    resources: {{ $resources }}
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [outrigger.dev]
    resources: [mcpservers/scale]
    verbs: [get, update, patch]
{{- end }}
