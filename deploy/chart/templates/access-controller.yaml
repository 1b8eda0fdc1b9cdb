{{- define "rules.work" -}}
- apiGroups: [frameworkcontroller.microsoft.com]
  resources: [frameworks]
  verbs: [get, list, watch, delete]
- apiGroups: [frameworkcontroller.microsoft.com]
  resources: [frameworks/status, frameworks/finalizers]
  verbs: [update]
- apiGroups: [frameworkcontroller.microsoft.com]
  resources: [frameworkusages]
  verbs: [list, create, patch, delete]
- apiGroups: [resource.k8s.io]
  resources: [resourceclaims, resourceclaimtemplates]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [pods, configmaps]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [configmaps/finalizers]
  verbs: [update]
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
- apiGroups: [""]
  resources: [events]
  verbs: [list, watch, create]
- apiGroups: [""]
  resources: [services]
  verbs: [get, list, watch, create, update]
- apiGroups: [""]
  resources: [secrets]
  verbs: [create]
- apiGroups: [scheduling.volcano.sh, scheduling.x-k8s.io]
  resources: [podgroups]
  verbs: [get, list, watch, create, update]
- apiGroups: [kueue.x-k8s.io]
  resources: [workloads]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [kueue.x-k8s.io]
  resources: [workloads/status]
  verbs: [patch]
- apiGroups: [authorization.k8s.io]
  resources: [localsubjectaccessreviews]
  verbs: [create]
{{- end }}

{{- define "rules.cluster" -}}
- apiGroups: [""]
  resources: [nodes, resourcequotas, limitranges, persistentvolumes]
  verbs: [list, watch]
{{- if .Values.config.cordonAvoidedNodes }}
- apiGroups: [""]
  resources: [nodes]
  verbs: [patch]
{{- end }}
- apiGroups: [resource.k8s.io]
  resources: [deviceclasses, resourceslices]
  verbs: [list, watch]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list, watch]
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [list, watch]
- apiGroups: [node.k8s.io]
  resources: [runtimeclasses]
  verbs: [list, watch]
- apiGroups: [kueue.x-k8s.io]
  resources: [resourceflavors, workloadpriorityclasses]
  verbs: [list, watch]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [frameworks.frameworkcontroller.microsoft.com, frameworkusages.frameworkcontroller.microsoft.com]
  verbs: [create, patch]
{{- end }}

{{- define "rules.lease" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ .Release.Name }}]
  verbs: [get, update]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ .Release.Name }}-agents]
  verbs: [get, update]
{{- end -}}

{{- define "rules.presence" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [frameworkcontroller-at-work]
  verbs: {{ . }}
{{- end -}}

apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "metadata" . | nindent 2 }}

{{- $name := .Release.Name }}
{{- $subject := dict "account" $name "home" .Release.Namespace }}
{{- $work := include "rules.work" . }}
{{- include "grant" (merge (dict "name" (print $name "-lease") "namespace" .Release.Namespace "rules" (include "rules.lease" .)) $subject) }}
{{- range uniq .Values.namespaces | default (list "kube-system") }}
{{- include "grant" (merge (dict "name" (print $name "-at-work") "namespace" . "rules" (include "rules.presence" "[get, create, patch]")) $subject) }}
{{- include "grant" (dict "name" (print $name "-at-work-reader") "namespace" . "rules" (include "rules.presence" "[get]") "group" "system:authenticated") }}
{{- end }}
{{- range uniq .Values.namespaces }}
{{- include "grant" (merge (dict "name" $name "namespace" . "rules" $work) $subject) }}
{{- else }}
{{- include "grant" (merge (dict "name" $name "rules" (print $work "\n" (include "rules.cluster" .))) $subject) }}
---
# The API server queues all requests of one user together, so a renewal would wait behind a large job's pods.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: {{ $name }}-lease
spec:
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 300
  distinguisherMethod: {type: ByUser}
  rules:
  - subjects:
    - kind: ServiceAccount
      serviceAccount: {name: {{ $name }}, namespace: {{ .Release.Namespace }}}
    resourceRules:
    - apiGroups: [coordination.k8s.io]
      resources: [leases]
      namespaces: {{ list .Release.Namespace "kube-system" | uniq | toJson }}
      verbs: [get, create, update, patch]
{{- end }}
