# The dashboard's graphs, three to a row. The chart puts this release's labels in place of the word in capitals.
- title: Goodput
  unit: percentunit
  legend: "{{team}}"
  query: |
    sum by (team) (rate(frameworkcontroller_gpu_seconds_total{OURS, state="running"}[15m]))
    / sum by (team) (rate(frameworkcontroller_gpu_seconds_total{OURS, state!~"queued|suspended"}[15m]))
- title: Where the GPUs' time goes
  legend: "{{state}}"
  query: |
    sum by (state) (rate(frameworkcontroller_gpu_seconds_total{OURS, state!~"queued|suspended"}[15m]))
- title: GPUs on usable nodes
  legend: "{{state}}"
  query: |
    sum by (state) (frameworkcontroller_gpus{OURS})
- title: GPUs that gangs wait for
  legend: "{{team}}"
  query: |
    sum by (team) (frameworkcontroller_waiting_gpus{OURS})
- title: Wait for admission, 90th percentile
  unit: s
  legend: "{{team}}"
  query: |
    histogram_quantile(0.9, sum by (team, le) (rate(frameworkcontroller_gang_wait_seconds_bucket{OURS}[1h])))
- title: Stalled jobs
  legend: "{{team}}: {{reason}}"
  query: |
    sum by (team, reason) (frameworkcontroller_stalled{OURS})
- title: Attempts that ended in an hour
  legend: "{{phrase}}"
  query: |
    sum by (phrase) (increase(frameworkcontroller_attempt_outcomes_total{OURS}[1h]))
- title: Restarts in place in an hour
  legend: restarts
  query: |
    sum(increase(frameworkcontroller_restarts_in_place_total{OURS}[1h]))
- title: Nodes
  legend: "{{health}}"
  query: |
    sum by (health) (frameworkcontroller_nodes{OURS})
- title: Frameworks
  legend: "{{state}}"
  query: |
    sum by (state) (frameworkcontroller_frameworks{OURS, state!="Completed"})
- title: The leader
  legend: "{{pod}} {{version}}"
  query: |
    frameworkcontroller_leader{OURS} * on (instance) group_left (version) frameworkcontroller_build_info{OURS}
- title: The controller's requests
  unit: reqps
  legend: "{{code}}"
  query: |
    sum by (code) (rate(frameworkcontroller_api_requests_total{OURS}[5m]))
