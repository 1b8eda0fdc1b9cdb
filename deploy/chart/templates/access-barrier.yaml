{{- $name := print .Release.Name "-barrier" }}
{{- $namespaces := kindIs "slice" .Values.barrierNamespaces | ternary .Values.barrierNamespaces (.Values.namespaces | default (list "default")) }}
{{- if not .Values.namespaces }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
rules:
{{ include "rules.read" . }}
{{- end }}
{{- range uniq $namespaces }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: frameworkbarrier
  namespace: {{ quote . }}
{{- if $.Values.namespaces }}
{{- include "grant" (dict "name" $name "namespace" . "rules" (include "rules.read" $) "account" "frameworkbarrier" "home" .) }}
{{- else }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ quote . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
- {kind: ServiceAccount, name: frameworkbarrier, namespace: {{ quote . }}}
{{- end }}
{{- end }}
