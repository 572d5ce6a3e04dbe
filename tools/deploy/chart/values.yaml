# docs/daemonset.md explains these.

image:
  # tools/build-image makes the image. Push it to a registry that the nodes can reach.
  repository: localhost/whyconn
  tag: "" # by default, the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []

interval: 30s
# The agents listen here on every node, so the nodes must reach each other on this TCP port.
port: 9753
peers: 10
# Further targets for every node, as for `whyconn probe`.
targets: []
# Where agents find the API when the Service IP fails. By default, the addresses behind it now.
apiservers: []
extraArgs: []

# The name of a Secret of your own, in place of the one that the chart generates.
existingSecret: ""

# Requests are what an agent needs at 5,000 nodes. A CPU limit would distort its timings.
resources:
  requests: {cpu: 2m, memory: 16Mi}
  limits: {memory: 64Mi}
priorityClassName: ""
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{operator: Exists}]
podAnnotations: {}

# The container that holds the node's credentials, and does not listen.
collector:
  # "auto" is on where kubeadm made the cluster. Elsewhere, list the files below and set true.
  enabled: auto
  # Mounted read-only. A trailing slash marks a directory. A pod waits until all of them exist.
  files:
    - /etc/kubernetes/kubelet.conf
    - /var/lib/kubelet/config.yaml
    - /var/lib/kubelet/pki/
  controlPlaneLabel: node-role.kubernetes.io/control-plane
  controlPlaneFiles:
    - /etc/kubernetes/manifests/
  # On control planes too. By default kubeadm's, for a local or an external etcd.
  etcdFiles: null
  packetEvidence: false # adds NET_RAW
  ruleNames: false # adds NET_ADMIN and NET_RAW
  extraArgs: []
  resources:
    requests: {cpu: 2m, memory: 8Mi}
    limits: {memory: 128Mi}

# A second agent on every node, in the pod network: pod-pod, pod-dns and service-apiserver.
podNetwork:
  enabled: false
  # Such as http://web.shop:8080/healthz
  targets: []
  extraArgs: []

# For the Prometheus Operator and Grafana's sidecar. The labels are those that yours select.
podMonitor:
  enabled: false
  interval: 30s
  labels: {}
alerts:
  enabled: false
  labels: {}
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
