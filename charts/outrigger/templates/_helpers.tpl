{{/* The prefix of every object's name, short enough for a suffix to fit into 63 characters. */}}
{{- define "outrigger.fullname" -}}
{{- ternary .Release.Name (printf "%s-outrigger" .Release.Name) (contains "outrigger" .Release.Name) | trunc 45 | trimSuffix "-" -}}
{{- end }}

{{/* The name of the operator's Deployment and ServiceAccount. */}}
{{- define "outrigger.operatorName" -}}
{{ include "outrigger.fullname" . }}-operator
{{- end }}

{{- define "outrigger.labels" -}}
app.kubernetes.io/name: outrigger
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | replace "+" "_" | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* Selects the operator's pods. */}}
{{- define "outrigger.selectorLabels" -}}
app.kubernetes.io/name: outrigger
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: operator
{{- end }}

{{/* The image of a program. Takes (list $ "operator") or (list $ "proxy"). */}}
{{- define "outrigger.image" -}}
{{- $ := first . }}
{{- $program := last . }}
{{- $tag := $.Values.image.tag | default $.Chart.AppVersion }}
{{- (get $.Values $program).image | default (printf "%s/outrigger-%s:%s" (trimSuffix "/" $.Values.image.registry) $program $tag) }}
{{- end }}

{{/* Joins the names in a list of strings and {name} objects with commas. Takes (list $ "valueUnderOperator"). */}}
{{- define "outrigger.secretNames" -}}
{{- $key := last . }}
{{- $names := list }}
{{- range get (first .).Values.operator $key | default list }}
{{- $name := . }}
{{- if kindIs "map" . }}{{ $name = .name }}{{ end }}
{{- if not (and (kindIs "string" $name) $name) }}
{{- fail (printf "operator.%s: %s is neither a Secret's name nor {name: ...}" $key (toJson .)) }}
{{- end }}
{{- $names = append $names $name }}
{{- end }}
{{- $names | uniq | join "," }}
{{- end }}

{{/* What every pod of the chart has: its pull secrets, its security context and where it may run. */}}
{{- define "outrigger.podSettings" -}}
enableServiceLinks: false
{{- with include "outrigger.secretNames" (list . "imagePullSecrets") }}
imagePullSecrets:
{{- range splitList "," . }}
  - name: {{ quote . }}
{{- end }}
{{- end }}
{{- with .Values.operator.podSecurityContext }}
securityContext: {{- toYaml . | nindent 2 }}
{{- end }}
{{- range $key, $value := pick .Values.operator "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- if $value }}
{{ dict $key $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{/* What every container that runs the operator's image has. */}}
{{- define "outrigger.containerSettings" -}}
image: {{ include "outrigger.image" (list . "operator") | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
{{- with .Values.operator.resources }}
resources: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .Values.operator.securityContext }}
securityContext: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* The variables that operator.env cannot set. */}}
{{- define "outrigger.reservedEnv" -}}
["POD_NAMESPACE", "OUTRIGGER_DEFAULT_IMAGE_PULL_SECRETS"]
{{- end }}

{{/* The names of the CRDs in crds/, as a JSON array. */}}
{{- define "outrigger.crdNames" -}}
{{- $names := list }}
{{- range $path, $_ := .Files.Glob "crds/*.yaml" }}
{{- $names = append $names ($.Files.Get $path | fromYaml).metadata.name }}
{{- end }}
{{- toJson $names }}
{{- end }}
