{{- define "tensord.selector" -}}
app.kubernetes.io/name: tensord
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{- define "tensord.labels" -}}
{{ include "tensord.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "tensord.addresses" -}}
{{- range $index := until (int .Values.daemons) }}
{{- if $index }},{{ end }}{{ $.Release.Name }}-{{ $index }}.{{ $.Release.Name }}.{{ $.Release.Namespace }}.svc:7460
{{- end }}
{{- end }}
