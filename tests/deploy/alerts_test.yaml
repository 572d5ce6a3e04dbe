# For `promtool test rules`.
rule_files: [../../tools/deploy/chart/files/alerts.yaml]
evaluation_interval: 30s

tests:
  - name: an outage alerts after two minutes, follows its cause without a pause, and ends
    interval: 30s
    input_series:
      - series: whyconn_path_up{from="w1", kind="node-apiserver", target="https://api:6443", status="ok"}
        values: 1x9 stale _x19 1x10
      - series: whyconn_path_up{from="w1", kind="node-apiserver", target="https://api:6443", status="failed", cause="port-filtered"}
        values: _x10 0x9 stale
      - series: whyconn_path_up{from="w1", kind="node-apiserver", target="https://api:6443", status="failed", cause="not-listening"}
        values: _x20 0x9 stale
    alert_rule_test:
      - {eval_time: 6m, alertname: WhyconnControlPlanePathDown}
      - eval_time: 7m30s
        alertname: WhyconnControlPlanePathDown
        exp_alerts:
          - exp_labels: {severity: critical, from: w1, kind: node-apiserver, target: "https://api:6443", cause: port-filtered}
            exp_annotations:
              summary: "node-apiserver from w1 to https://api:6443 fails: port-filtered"
              description: &filtered See the evidence with `whyconn matrix`, and the remedy with `whyconn explain port-filtered`.
      - eval_time: 10m
        alertname: WhyconnControlPlanePathDown
        exp_alerts:
          - exp_labels: {severity: critical, from: w1, kind: node-apiserver, target: "https://api:6443", cause: not-listening}
            exp_annotations:
              summary: "node-apiserver from w1 to https://api:6443 fails: not-listening"
              description: See the evidence with `whyconn matrix`, and the remedy with `whyconn explain not-listening`.
      - {eval_time: 15m, alertname: WhyconnControlPlanePathDown}
      - {eval_time: 16m, alertname: WhyconnPathFlapping}

  - name: a dead node is one alert, and new paths get their two minutes too
    interval: 30s
    input_series:
      - series: whyconn_path_up{from="w1", to="w3", kind="node-node", target="w3", status="failed", cause="port-filtered"}
        values: 0x10
      - series: whyconn_path_up{from="w2", to="w3", kind="node-node", target="w3", status="failed", cause="port-filtered"}
        values: 0x10
      - series: whyconn_path_up{from="w1", kind="custom", target="tcp://db:5432", status="failed", cause="port-filtered"}
        values: 0x10
    alert_rule_test:
      - {eval_time: 1m, alertname: WhyconnNodeUnreachable}
      - {eval_time: 3m, alertname: WhyconnControlPlanePathDown}
      - eval_time: 3m
        alertname: WhyconnNodeUnreachable
        exp_alerts:
          - exp_labels: {severity: warning, kind: node-node, to: w3, cause: port-filtered}
            exp_annotations: {summary: "node-node to w3 fails from 2 node(s): port-filtered", description: *filtered}
      - eval_time: 3m
        alertname: WhyconnTargetDown
        exp_alerts:
          - exp_labels: {severity: warning, target: "tcp://db:5432", cause: port-filtered}
            exp_annotations: {summary: "tcp://db:5432 fails from 1 node(s): port-filtered", description: *filtered}

  - name: a node that is being drained raises no alarm, and one whose agent never saw the API does
    interval: 30s
    input_series:
      - series: whyconn_path_up{from="w1", kind="node-apiserver", target="api", status="failed", cause="port-filtered"}
        values: 0x10
      - series: whyconn_path_up{from="w2", kind="node-apiserver", target="api", status="failed", cause="port-filtered"}
        values: 0x10
      - {series: 'whyconn_agent_info{from="w1", state="draining"}', values: _x6 1x4}
      - {series: 'whyconn_agent_info{from="w2", state="joining"}', values: 1x10}
    alert_rule_test:
      - eval_time: 3m30s
        alertname: WhyconnControlPlanePathDown
        exp_alerts:
          - exp_labels: {severity: critical, from: w2, kind: node-apiserver, target: api, cause: port-filtered}
            exp_annotations: {summary: "node-apiserver from w2 to api fails: port-filtered", description: *filtered}

  - name: three short outages are flapping, and two are not
    interval: 1m
    input_series:
      - series: whyconn_path_up{from="cp", kind="apiserver-etcd", target="etcd", status="ok"}
        values: 1 1 stale 1 1 stale 1 1 stale 1x40
      - series: whyconn_path_up{from="cp", kind="apiserver-etcd", target="etcd", status="failed", cause="etcd-no-leader"}
        values: _ _ 0 stale _ 0 stale _ 0 stale
    alert_rule_test:
      - {eval_time: 7m, alertname: WhyconnPathFlapping}
      - {eval_time: 8m30s, alertname: WhyconnControlPlanePathDown}
      - eval_time: 10m
        alertname: WhyconnPathFlapping
        exp_alerts:
          - exp_labels: {severity: warning, from: cp, kind: apiserver-etcd, target: etcd, cause: etcd-no-leader}
            exp_annotations:
              summary: "apiserver-etcd from cp to etcd keeps failing: etcd-no-leader"
              description: It failed at least three times in 30 minutes. Run `whyconn --watch` on that node.
      - {eval_time: 40m, alertname: WhyconnPathFlapping}

  - name: degraded paths and certificates
    interval: 1m
    input_series:
      - series: whyconn_path_up{from="cp", kind="apiserver-etcd", target="etcd", status="degraded", cause="etcd-slow-disk"}
        values: 1x20
      - series: whyconn_path_certificate_expiry_timestamp_seconds{kind="apiserver-etcd", address="192.0.2.2:2379"}
        values: 500000x20
      - series: whyconn_path_certificate_expiry_timestamp_seconds{kind="node-apiserver", address="192.0.2.2:6443"}
        values: 700000x20
    alert_rule_test:
      - {eval_time: 14m, alertname: WhyconnPathDegraded}
      - eval_time: 16m
        alertname: WhyconnPathDegraded
        exp_alerts:
          - exp_labels: {severity: info, kind: apiserver-etcd, target: etcd, cause: etcd-slow-disk}
            exp_annotations:
              summary: "apiserver-etcd to etcd is degraded: etcd-slow-disk"
              description: See the evidence with `whyconn matrix`, and the remedy with `whyconn explain etcd-slow-disk`.
      - eval_time: 16m
        alertname: WhyconnCertificateExpiring
        exp_alerts:
          - exp_labels: {severity: warning, address: "192.0.2.2:2379", cause: cert-expiring}
            exp_annotations: {summary: "The certificate at 192.0.2.2:2379 has less than a week left"}

  - name: the agents' own trouble
    interval: 1m
    input_series:
      - {series: 'up{job="whyconn", node="w1"}', values: 0x40}
      - {series: 'up{job="whyconn", node="w2"}', values: 1x40}
      - {series: 'up{job="other", node="w2"}', values: 0x40}
      - {series: 'whyconn_collector_up{node="w2"}', values: 0x40}
      - {series: 'whyconn_roster_synced{node="w2"}', values: 0x40}
    alert_rule_test:
      - eval_time: 6m
        alertname: WhyconnAgentDown
        exp_alerts:
          - exp_labels: {severity: warning, job: whyconn, node: w1}
            exp_annotations:
              summary: The agent on w1 cannot be scraped
              description: "`whyconn matrix` shows what its neighbours see."
      - eval_time: 6m
        alertname: WhyconnCollectorDown
        exp_alerts:
          - exp_labels: {severity: warning, node: w2}
            exp_annotations:
              summary: The collector on w2 does not report, so that node's own paths are not watched
              description: "Read its log: kubectl logs POD -c collector"
      - {eval_time: 29m, alertname: WhyconnRosterStale}
      - eval_time: 31m
        alertname: WhyconnRosterStale
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "1 agent(s) cannot follow the API, and probe the peers that they last knew"}
