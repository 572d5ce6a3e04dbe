{{/* Agents and `whyconn matrix` find each other by the name label, so it is fixed. */}}
{{- define "whyconn.labels" -}}
app.kubernetes.io/name: whyconn
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "whyconn.secret" -}}
{{ .Values.existingSecret | default "whyconn" }}
{{- end }}

{{- define "whyconn.image" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{/* The words of a list as further arguments, each after the prefix. */}}
{{- define "whyconn.arguments" -}}
{{- range .words }}
  - {{ print $.prefix . | quote }}
{{- end }}
{{- end }}

{{/*
What the cluster says about itself, as YAML. `helm template` sees no cluster, and gets the answers
of kubeadm's defaults.
*/}}
{{- define "whyconn.cluster" -}}
{{- $kubeadm := lookup "v1" "ConfigMap" "kube-system" "kubeadm-config" }}
{{- $slice := lookup "discovery.k8s.io/v1" "EndpointSlice" "default" "kubernetes" }}
{{- $configuration := dig "data" "ClusterConfiguration" "" $kubeadm | fromYaml }}
{{- $external := dig "etcd" "external" dict $configuration }}
{{- $pki := $configuration.certificatesDir | default "/etc/kubernetes/pki" }}
kubeadm: {{ or (not (empty $kubeadm)) (empty $slice) }}
etcdFiles:
{{- if $external }}
  {{- list $external.caFile $external.certFile $external.keyFile | compact | toYaml | nindent 2 }}
{{- else }}
  {{- range list "etcd/ca.crt" "etcd/peer.crt" "etcd/peer.key" "apiserver-etcd-client.crt" "apiserver-etcd-client.key" }}
  - {{ printf "%s/%s" $pki . | quote }}
  {{- end }}
{{- end }}
apiservers:
{{- range $slice.endpoints }}
  {{- $host := first .addresses }}
  - https://{{ contains ":" $host | ternary (printf "[%s]" $host) $host }}:{{ (first $slice.ports).port }}
{{- end }}
{{- end }}
