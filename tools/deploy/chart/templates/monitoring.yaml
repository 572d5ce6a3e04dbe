{{- define "whyconn.monitoring" -}}
namespace: {{ .top.Release.Namespace }}
labels: {{- include "whyconn.labels" .top | nindent 2 }}
  {{- range $name, $value := .labels }}
  {{ $name }}: {{ quote $value }}
  {{- end }}
{{- end }}

{{- if .Values.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: whyconn
  {{- include "whyconn.monitoring" (dict "top" . "labels" .Values.podMonitor.labels) | nindent 2 }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {app.kubernetes.io/name: whyconn}
  podMetricsEndpoints:
    - port: https
      scheme: https
      interval: {{ .Values.podMonitor.interval }}
      authorization:
        credentials: {name: {{ include "whyconn.secret" . | quote }}, key: token}
      tlsConfig:
        serverName: whyconn-agent
        ca:
          secret: {name: {{ include "whyconn.secret" . | quote }}, key: ca.crt}
      relabelings:
        - {sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
{{- end }}

{{- if .Values.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: whyconn
  {{- include "whyconn.monitoring" (dict "top" . "labels" .Values.alerts.labels) | nindent 2 }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}

{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: whyconn-dashboard
  {{- include "whyconn.monitoring" (dict "top" . "labels" .Values.dashboard.labels) | nindent 2 }}
data:
  whyconn.json: | {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
