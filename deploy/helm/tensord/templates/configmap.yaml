# For a job's `envFrom`. Its ranks are spread over these daemons' GPUs, in order.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-client
  labels: {{- include "tensord.labels" . | nindent 4 }}
data:
  TENSORD_ADDRESS: {{ include "tensord.addresses" . | quote }}
