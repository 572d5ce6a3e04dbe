{{- /* Agents read the EndpointSlices as their roster. Nothing dials or resolves these. */}}
{{- range $component := .Values.podNetwork.enabled | ternary (list "agent" "pod-agent") (list "agent") }}
---
apiVersion: v1
kind: Service
metadata:
  name: whyconn-{{ $component }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "whyconn.labels" $ | nindent 4 }}
    app.kubernetes.io/component: {{ $component }}
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: whyconn
    app.kubernetes.io/component: {{ $component }}
  ports:
    - {name: https, port: {{ $.Values.port }}, targetPort: https}
{{- end }}
