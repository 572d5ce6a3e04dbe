# What the chart's PodMonitor and PrometheusRule say, for a Prometheus without the Operator.
# The folder whyconn/ beside this file holds the Secret's token and ca.crt.
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: whyconn
    scheme: https
    authorization: {credentials_file: whyconn/token}
    tls_config: {ca_file: whyconn/ca.crt, server_name: whyconn-agent}
    kubernetes_sd_configs:
      - role: pod
        namespaces: {names: [whyconn]}
        selectors: [{role: pod, label: app.kubernetes.io/name=whyconn}]
    relabel_configs:
      - {source_labels: [__meta_kubernetes_pod_container_port_name], regex: https, action: keep}
      - {source_labels: [__meta_kubernetes_pod_node_name], target_label: node}
