{{- define "labels" -}}
app.kubernetes.io/name: framework-controller
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{- define "metadata" -}}
name: {{ .Release.Name }}
namespace: {{ .Release.Namespace }}
labels:
  {{- include "labels" . | nindent 2 }}
{{- end }}

{{- define "image" -}}
{{ .root.Values.image.registry }}/{{ .name }}:{{ .root.Values.image.tag | default .root.Chart.AppVersion }}
{{- end }}

{{- define "config" -}}
{{- $barrier := include "image" (dict "root" . "name" "frameworkbarrier") -}}
{{ toYaml (merge (deepCopy (.Values.config | default dict)) (dict "barrierImage" $barrier)) }}
{{- end }}

{{/* A role and its binding: a Role in .namespace, or without one a ClusterRole. */}}
{{- define "grant" }}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
rules:
{{ .rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .name }}}
subjects:
{{- if .group }}
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ quote .group }}}
{{- else }}
- {kind: ServiceAccount, name: {{ .account }}, namespace: {{ quote .home }}}
{{- end }}
{{- end }}

{{- define "rules.read" -}}
- apiGroups: [frameworkcontroller.microsoft.com]
  resources: [frameworks]
  verbs: [get, list, watch]
{{- end }}
