{{- $cluster := include "whyconn.cluster" . | fromYaml }}
{{- $collector := .Values.collector }}
{{- $host := dict "top" . "network" "host" "apiservers" (.Values.apiservers | default $cluster.apiservers) }}

{{- if eq (toString $collector.enabled) "auto" | ternary $cluster.kubeadm $collector.enabled }}
  {{- /* Only a control plane has etcd's keys, so it needs a DaemonSet of its own. */}}
  {{- $etcd := kindIs "slice" $collector.etcdFiles | ternary $collector.etcdFiles ($cluster.etcdFiles | default list) }}
  {{- $files := concat $collector.files $collector.controlPlaneFiles $etcd | uniq }}
  {{- include "whyconn.daemonset" (merge (dict "name" "whyconn" "controlPlane" "DoesNotExist" "files" $collector.files) $host) }}
  {{- include "whyconn.daemonset" (merge (dict "name" "whyconn-control-plane" "controlPlane" "Exists" "files" $files) $host) }}
{{- else }}
  {{- include "whyconn.daemonset" (merge (dict "name" "whyconn") $host) }}
{{- end }}

{{- if .Values.podNetwork.enabled }}
  {{- include "whyconn.daemonset" (merge (dict "name" "whyconn-pod" "network" "pod") $host) }}
{{- end }}
