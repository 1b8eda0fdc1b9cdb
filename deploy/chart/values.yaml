image:
  # Holds frameworkcontroller and frameworkbarrier, as built from deploy/Dockerfile.
  registry: localhost
  tag: ""  # default: the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []  # as in a pod: [{name: ...}]

replicas: 2

# The namespaces to serve, with Roles only. The CRD is then yours to apply. Empty serves the whole cluster.
namespaces: []

# Namespaces that get the service account `frameworkbarrier`. Null means those above, or else `default`.
barrierNamespaces: null

# The content of frameworkcontroller.yaml.
config: {}

# A Secret with the URLs of config.destinations. Each key becomes a file in /etc/destinations, for urlFile.
destinationsSecret: ""

logFormat: klog
resources:
  requests: {cpu: 200m, memory: 256Mi}
  limits: {memory: 2Gi}
nodeSelector: {}
tolerations: []
priorityClassName: ""
podAnnotations:
  prometheus.io/scrape: "true"
  prometheus.io/port: "8080"

monitoring:
  podMonitor: false  # this and the next need the Prometheus Operator
  alerts: false
  dashboard: false  # a ConfigMap for Grafana's sidecar
  labels: {}  # for all three, such as {release: kube-prometheus-stack}

networkPolicy:
  enabled: false
  # Who may read the metrics, as in a NetworkPolicy's `from`.
  metricsFrom:
  - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
