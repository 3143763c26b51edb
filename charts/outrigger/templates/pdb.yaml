{{- if and .Values.operator.podDisruptionBudget.enabled (gt (int .Values.operator.replicas) 1) }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "outrigger.operatorName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "outrigger.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "outrigger.selectorLabels" . | nindent 6 }}
{{- end }}
