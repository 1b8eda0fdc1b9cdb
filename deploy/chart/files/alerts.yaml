groups:
- name: framework-controller
  rules:
  - alert: FrameworkControllerHasNoLeader
    expr: |
      absent(frameworkcontroller_leader{OURS} == 1)
    for: 2m
    labels: {severity: critical, controller: RELEASE}
    annotations:
      summary: No controller is at work, so no job starts or recovers.
      description: See why its pods are down, with `kubectl get pods -A -l app.kubernetes.io/name=framework-controller`.

  - alert: FrameworkStalled
    expr: |
      sum by (team, reason) (frameworkcontroller_stalled{OURS}) > 0
    for: 15m
    labels: {severity: warning, controller: RELEASE}
    annotations:
      summary: "{{ $value }} job(s) of {{ $labels.team }} cannot go on without a person: {{ $labels.reason }}."
      description: Find them with `frameworkctl list -A`, and ask `frameworkctl why`.

  # A reservation for a large gang keeps some GPUs idle by design, so this needs a quarter of them for half an hour.
  - alert: FrameworkQueueWaitsBesideIdleGpus
    expr: |
      sum(frameworkcontroller_gpus{OURS, state="idle"}) / sum(frameworkcontroller_gpus{OURS}) > 0.25
      and sum(frameworkcontroller_waiting_gpus{OURS}) > 0
    for: 30m
    labels: {severity: warning, controller: RELEASE}
    annotations:
      summary: Gangs wait while {{ $value | humanizePercentage }} of the GPUs are idle.
      description: "`frameworkctl queue -A` says what each waits for. Deadlines and slices let short jobs use reserved GPUs."

  - record: team:frameworkcontroller_goodput:ratio1h
    expr: |
      sum by (team) (rate(frameworkcontroller_gpu_seconds_total{OURS, state="running"}[1h]))
      / sum by (team) (rate(frameworkcontroller_gpu_seconds_total{OURS, state!~"queued|suspended"}[1h]))
    labels: {controller: RELEASE}

  # The quantile skips the hours in which a team had no job, and is not dragged down by the fall itself.
  - alert: FrameworkGoodputFalls
    expr: |
      team:frameworkcontroller_goodput:ratio1h{controller="RELEASE"}
      < 0.8 * quantile_over_time(0.5, (team:frameworkcontroller_goodput:ratio1h{controller="RELEASE"} >= 0)[1d:10m])
    for: 30m
    labels: {severity: warning}
    annotations:
      summary: The goodput of {{ $labels.team }} has fallen to {{ $value | humanizePercentage }}.
      description: "`frameworkctl list -A` shows each job's goodput, and `frameworkctl nodes` the bad nodes."
