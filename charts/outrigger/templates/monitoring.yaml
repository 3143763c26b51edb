{{- /* Takes (list $ "nameSuffix" settings). */}}
{{- define "outrigger.monitoringMetadata" -}}
{{- $ := first . -}}
name: {{ include "outrigger.fullname" $ }}-{{ index . 1 }}
namespace: {{ $.Release.Namespace | quote }}
labels: {{- merge (dict) ((last .).labels | default dict) (include "outrigger.labels" $ | fromYaml) | toYaml | nindent 2 }}
{{- end }}

{{- with .Values.monitoring.podMonitor }}
{{- if .enabled }}
{{- $settings := . }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "outrigger.monitoringMetadata" (list $ "operator" .) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "outrigger.selectorLabels" $ | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      {{- with .interval }}
      interval: {{ . }}
      {{- end }}
      # A condition's namespace is that of its resource, not the operator's.
      honorLabels: true
      relabelings:
        - {action: replace, targetLabel: job, replacement: outrigger-operator}
{{- /* A selector has no "or", so each kind of pod has a monitor. The last name that a pod has is its server. */}}
{{- range $kind, $pods := dict
  "servers" (dict "label" "outrigger.dev/server" "names" (list "label_outrigger_dev_server"))
  "injected" (dict "label" "outrigger.dev/proxy-injected" "names" (list "name" "label_outrigger_dev_workload")) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "outrigger.monitoringMetadata" (list $ $kind $settings) | nindent 2 }}
spec:
  {{- with $.Values.watchNamespaces }}
  namespaceSelector: {matchNames: {{ toJson . }}}
  {{- else }}
  namespaceSelector: {any: true}
  {{- end }}
  selector:
    matchExpressions:
      - {key: {{ $pods.label }}, operator: Exists}
  podMetricsEndpoints:
    - port: outrigger-admin
      {{- with $settings.interval }}
      interval: {{ . }}
      {{- end }}
      relabelings:
        - {action: replace, targetLabel: job, replacement: outrigger-proxy}
        {{- range $pods.names }}
        - {action: replace, targetLabel: server, sourceLabels: [__meta_kubernetes_pod_{{ . }}], regex: (.+)}
        {{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- with .Values.monitoring.alerts }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "outrigger.monitoringMetadata" (list $ "alerts" .) | nindent 2 }}
spec: {{- $.Files.Get "monitoring/alerts.yaml" | nindent 2 }}
{{- end }}
{{- end }}

{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "outrigger.monitoringMetadata" (list $ "dashboard" .) | nindent 2 }}
data:
  outrigger.json: | {{- $.Files.Get "monitoring/dashboard.json" | nindent 4 }}
{{- end }}
{{- end }}
