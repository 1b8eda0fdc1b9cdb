apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "metadata" . | nindent 2 }}
data:
  frameworkcontroller.yaml: |
    {{- include "config" . | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "labels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "labels" . | nindent 8 }}
      annotations:
        checksum/config: {{ include "config" . | sha256sum }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ .Release.Name }}
      priorityClassName: {{ quote .Values.priorityClassName }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            {{- include "labels" . | nindent 12 }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: controller
        image: {{ include "image" (dict "root" . "name" "frameworkcontroller") }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        args:
        - --config=/etc/frameworkcontroller/frameworkcontroller.yaml
        - --lease-name={{ .Release.Name }}
        - --http-address=:8080
        - --agent-address=:8443
        - --agent-host={{ .Release.Name }}-agents.{{ .Release.Namespace }}.svc
        - --log-format={{ .Values.logFormat }}
        {{- range .Values.namespaces }}
        - --namespace={{ . }}
        {{- end }}
        {{- if .Values.namespaces }}
        - --no-install-crd
        {{- end }}
        ports:
        - {name: http, containerPort: 8080}
        - {name: agents, containerPort: 8443}
        startupProbe:
          httpGet: {path: /healthz, port: http}
          periodSeconds: 2
          failureThreshold: 90
        livenessProbe:
          httpGet: {path: /healthz, port: http}
          timeoutSeconds: 10
        readinessProbe:
          httpGet: {path: /readyz, port: http}
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          {{- toYaml .Values.resources | nindent 10 }}
        securityContext:
          readOnlyRootFilesystem: true
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - {name: config, mountPath: /etc/frameworkcontroller, readOnly: true}
        - {name: tmp, mountPath: /tmp}
        {{- if .Values.destinationsSecret }}
        - {name: destinations, mountPath: /etc/destinations, readOnly: true}
        {{- end }}
      volumes:
      {{- with .Values.destinationsSecret }}
      - name: destinations
        secret: {secretName: {{ . | quote }}}
      {{- end }}
      - name: tmp
        emptyDir: {medium: Memory, sizeLimit: 1Mi}
      - name: config
        configMap: {name: {{ .Release.Name }}}
---
# Agents get the address of every replica, and only the leader listens.
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-agents
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "labels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "labels" . | nindent 4 }}
  ports:
  - {name: tls-agents, port: 8443}
---
# The controller puts its certificates here, and renews them. So it needs no permission to create a Secret.
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-agents
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "labels" . | nindent 4 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "labels" . | nindent 6 }}
