# A path's series changes with its cause, which would restart a `for`. So the alerts on paths take
# their patience from whyconn:path_up, which has no cause, and their labels from whyconn_path_up.
groups:
  - name: whyconn
    rules:
      # The agent of a Node that is being drained still reports, but raises no alarm.
      - record: whyconn:path_up
        expr: |
          min by (from, kind, target, to) (whyconn_path_up)
          unless on (from) whyconn_agent_info{state="draining"}

      # 1 for each cause of a path that has failed for two minutes.
      - record: whyconn:path_down
        expr: |
          group by (from, kind, target, to, cause) (whyconn_path_up == 0)
          and ignoring (cause) whyconn:path_up
          and ignoring (cause) max_over_time(whyconn:path_up[2m]) == 0
          and ignoring (cause) whyconn:path_up offset 2m

      - alert: WhyconnControlPlanePathDown
        expr: whyconn:path_down{kind!~"node-node|pod-pod|custom"}
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.kind }} from {{ $labels.from }} to {{ $labels.target }} fails: {{ $labels.cause }}"
          description: "See the evidence with `whyconn matrix`, and the remedy with `whyconn explain {{ $labels.cause }}`."

      - alert: WhyconnTargetDown
        expr: count by (target, cause) (whyconn:path_down{kind="custom"})
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.target }} fails from {{ $value }} node(s): {{ $labels.cause }}"
          description: "See the evidence with `whyconn matrix`, and the remedy with `whyconn explain {{ $labels.cause }}`."

      # By the far end, so that a dead node is one alert and not one from each neighbour.
      - alert: WhyconnNodeUnreachable
        expr: count by (kind, to, cause) (whyconn:path_down{kind=~"node-node|pod-pod"})
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} to {{ $labels.to }} fails from {{ $value }} node(s): {{ $labels.cause }}"
          description: "See the evidence with `whyconn matrix`, and the remedy with `whyconn explain {{ $labels.cause }}`."

      - alert: WhyconnPathFlapping
        expr: |
          group by (from, kind, target, to, cause) (min_over_time(whyconn_path_up{status="failed"}[30m]))
          and ignoring (cause) changes(whyconn:path_up[30m]) >= 6
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} from {{ $labels.from }} to {{ $labels.target }} keeps failing: {{ $labels.cause }}"
          description: "It failed at least three times in 30 minutes. Run `whyconn --watch` on that node."

      - alert: WhyconnPathDegraded
        expr: count by (kind, target, cause) (whyconn_path_up{status="degraded"})
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.kind }} to {{ $labels.target }} is degraded: {{ $labels.cause }}"
          description: "See the evidence with `whyconn matrix`, and the remedy with `whyconn explain {{ $labels.cause }}`."

      - alert: WhyconnCertificateExpiring
        expr: min by (address) (whyconn_path_certificate_expiry_timestamp_seconds{kind!~"node-node|pod-pod"}) - time() < 7 * 86400
        for: 15m
        labels: {severity: warning, cause: cert-expiring}
        annotations:
          summary: "The certificate at {{ $labels.address }} has less than a week left"

      - alert: WhyconnAgentDown
        expr: up{job="whyconn"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The agent on {{ $labels.node }} cannot be scraped"
          description: "`whyconn matrix` shows what its neighbours see."

      - alert: WhyconnCollectorDown
        expr: whyconn_collector_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The collector on {{ $labels.node }} does not report, so that node's own paths are not watched"
          description: "Read its log: kubectl logs POD -c collector"

      - alert: WhyconnRosterStale
        expr: count(whyconn_roster_synced == 0)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} agent(s) cannot follow the API, and probe the peers that they last knew"
