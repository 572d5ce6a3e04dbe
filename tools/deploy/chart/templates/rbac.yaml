{{- define "whyconn.grant" }}
{{- $kind := .namespace | empty | ternary "ClusterRole" "Role" }}
{{- $name := printf "whyconn:%s:%s" .top.Release.Namespace .name }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  {{- with .namespace }}
  namespace: {{ . }}
  {{- end }}
  labels: {{- include "whyconn.labels" .top | nindent 4 }}
rules:
  - {{ .rule }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- with .namespace }}
  namespace: {{ . }}
  {{- end }}
  labels: {{- include "whyconn.labels" .top | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote $name }}}
subjects:
  - {kind: ServiceAccount, name: whyconn, namespace: {{ .top.Release.Namespace }}}
{{- end -}}

apiVersion: v1
kind: ServiceAccount
metadata:
  name: whyconn
  namespace: {{ .Release.Namespace }}
  labels: {{- include "whyconn.labels" . | nindent 4 }}
{{- include "whyconn.grant" (dict "top" . "name" "roster" "namespace" .Release.Namespace "rule"
  "{apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}") }}
{{- include "whyconn.grant" (dict "top" . "name" "apiservers" "namespace" "default" "rule"
  "{apiGroups: [discovery.k8s.io], resources: [endpointslices], resourceNames: [kubernetes], verbs: [list, watch]}") }}
{{- include "whyconn.grant" (dict "top" . "name" "nodes" "rule"
  `{apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}`) }}
