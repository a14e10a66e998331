{{- if .Values.collectives }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "tensord.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "tensord.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - port: 7460
        - port: 7461
        {{- if .Values.metrics }}
        - port: 7462
        {{- end }}
    # NCCL listens on ports of its own choice.
    - from:
        - podSelector:
            matchLabels: {{- include "tensord.selector" . | nindent 14 }}
  # It connects to an address that a client has given.
  egress:
    - to:
        - podSelector:
            matchLabels: {{- include "tensord.selector" . | nindent 14 }}
{{- end }}
