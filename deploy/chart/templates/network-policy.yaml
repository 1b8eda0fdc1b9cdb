{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "labels" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
  # Agents prove who they are, and no selector would match those that use their node's network.
  - ports: [{port: 8443}]
  {{- with .Values.networkPolicy.metricsFrom }}
  - ports: [{port: 8080}]
    from: {{ toJson . }}
  {{- end }}
{{- end }}
