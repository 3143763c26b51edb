apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "outrigger.operatorName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "outrigger.labels" . | nindent 4 }}
{{- include "outrigger.grant" (list $ "own" .Release.Namespace "outrigger.ownRules") }}
{{- include "outrigger.grant" (list $ "cluster" "" "outrigger.clusterRules") }}
{{- range .Values.watchNamespaces | default (list "") }}
{{- include "outrigger.grant" (list $ "operator" . "outrigger.watchedRules") }}
{{- end }}
