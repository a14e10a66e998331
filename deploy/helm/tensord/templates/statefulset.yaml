apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "tensord.labels" . | nindent 4 }}
spec:
  serviceName: {{ .Release.Name }}
  replicas: {{ .Values.daemons }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "tensord.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "tensord.labels" . | nindent 8 }}
      {{- if .Values.metrics }}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "7462"
      {{- end }}
    spec:
      automountServiceAccountToken: false
      # They would set variables that begin with TENSORD_.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add .Values.drainSeconds .Values.saveSeconds }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 7460
        runAsGroup: 7460
        fsGroup: 7460
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
      {{- with .Values.runtimeClassName }}
      runtimeClassName: {{ . }}
      {{- end }}
      containers:
        - name: tensord
          {{- $gpus := int .Values.gpus }}
          {{- $tag := print .Chart.AppVersion (ternary "-cuda" "" (gt $gpus 0)) }}
          image: {{ .Values.image.repository }}:{{ .Values.image.tag | default $tag }}
          args:
            # Probes speak no TLS, so they have a port that offers nothing else.
            - --health=0.0.0.0:7461
            - --log_json
            - --drain={{ .Values.drainSeconds }}
            - --cache_dir=/var/lib/tensord
            - --kernels=/var/lib/tensord/kernels
            {{- if $gpus }}
            - --require_gpu
            {{- end }}
            {{- if .Values.collectives }}
            - --collectives
            {{- end }}
            {{- if .Values.metrics }}
            - --metrics=0.0.0.0:7462
            - --public_metrics
            {{- end }}
            {{- range .Values.flags }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: grpc, containerPort: 7460}
          # Resident tensors are loaded before the first answer.
          startupProbe:
            grpc: {port: 7461}
            periodSeconds: 5
            failureThreshold: 360
          readinessProbe:
            grpc: {port: 7461}
            timeoutSeconds: 5
          livenessProbe:
            grpc: {port: 7461}
            timeoutSeconds: 10
            periodSeconds: 20
          {{- $resources := deepCopy (.Values.resources | default dict) }}
          {{- if $gpus }}
          {{- $resources = merge $resources (dict "limits" (dict "nvidia.com/gpu" $gpus)) }}
          {{- end }}
          resources: {{ toJson $resources }}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: secrets, mountPath: /etc/tensord, readOnly: true}
            - {name: data, mountPath: /var/lib/tensord}
            - {name: shm, mountPath: /dev/shm}
      volumes:
        # NCCL needs more of it than a container has.
        - name: shm
          emptyDir: {medium: Memory, sizeLimit: 2Gi}
        - name: secrets
          projected:
            defaultMode: 288 # 0440
            sources:
              - secret:
                  name: {{ required "tlsSecret must name a Secret" .Values.tlsSecret }}
                  items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
              - secret:
                  name: {{ required "tokensSecret must name a Secret" .Values.tokensSecret }}
                  items: [{key: tokens, path: tokens}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ . }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.storage.size | quote }}}
