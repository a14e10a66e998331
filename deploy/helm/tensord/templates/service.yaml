# A session lives in one daemon, so nothing balances connections. This only names the pods.
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "tensord.labels" . | nindent 4 }}
spec:
  clusterIP: None
  # A client must be able to resume its session in a daemon that is draining.
  publishNotReadyAddresses: true
  selector: {{- include "tensord.selector" . | nindent 4 }}
  ports:
    - {name: grpc, port: 7460}
    {{- if .Values.metrics }}
    - {name: metrics, port: 7462}
    {{- end }}
