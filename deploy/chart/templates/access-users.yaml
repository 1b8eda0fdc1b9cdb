{{- if not .Values.namespaces }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
{{ include "rules.read" . }}
- apiGroups: [frameworkcontroller.microsoft.com]
  resources: [frameworkusages]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
- apiGroups: [frameworkcontroller.microsoft.com]
  resources: [frameworks]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]
{{- end }}
