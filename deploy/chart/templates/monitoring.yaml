{{- define "monitoring.metadata" -}}
{{ include "metadata" . }}
  {{- with .Values.monitoring.labels }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{- /* The Prometheus Operator names the job of a PodMonitor so. */}}
{{- $job := printf "%s/%s" .Release.Namespace .Release.Name }}
{{- $selector := printf "job=%q" $job }}
{{- if .Values.monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "monitoring.metadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "labels" . | nindent 6 }}
  podMetricsEndpoints:
  - port: http
{{- else }}
{{- /* Any other scraper chooses the job's name, but the usual ones keep the pod's. */}}
{{- $selector = printf "namespace=%q, pod=~%q" .Release.Namespace (printf "%s-[a-z0-9]+-[a-z0-9]+" .Release.Name) }}
{{- end }}

{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "monitoring.metadata" . | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | replace "OURS" $selector | replace "RELEASE" $job | nindent 2 }}
{{- end }}

{{- if .Values.monitoring.dashboard }}
{{- $panels := list }}
{{- range $index, $panel := .Files.Get "files/panels.yaml" | replace "OURS" $selector | fromYamlArray }}
{{- $source := dict "type" "prometheus" "uid" "${source}" }}
{{- $place := dict "w" 8 "h" 8 "x" (mul 8 (mod $index 3)) "y" (mul 8 (div $index 3)) }}
{{- $query := dict "refId" "A" "expr" .query "legendFormat" .legend }}
{{- $fields := dict "defaults" (dict "unit" (.unit | default "short") "min" 0) }}
{{- $panels = append $panels (dict "id" (add1 $index) "type" "timeseries" "title" .title "datasource" $source "gridPos" $place "targets" (list $query) "fieldConfig" $fields) }}
{{- end }}
{{- $variables := list (dict "name" "source" "label" "Prometheus" "type" "datasource" "query" "prometheus") }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-dashboard
  namespace: {{ .Release.Namespace }}
  labels:
    {{- merge (deepCopy .Values.monitoring.labels) (dict "grafana_dashboard" "1") (include "labels" . | fromYaml) | toYaml | nindent 4 }}
data:
  {{ .Release.Namespace }}-{{ .Release.Name }}.json: |
    {{ dict "uid" (sha1sum $job) "title" (print "Frameworks: " $job) "schemaVersion" 39 "refresh" "1m" "time" (dict "from" "now-24h" "to" "now") "templating" (dict "list" $variables) "panels" $panels | toRawJson }}
{{- end }}
