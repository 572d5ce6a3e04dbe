{{/*
These take a dict of: top (the chart's context), name, network ("host" or "pod"), apiservers, and
with a collector also files and controlPlane (the operator for the label of a control plane).
*/}}

{{- define "whyconn.listener" -}}
{{- $values := .top.Values }}
{{- $own := eq .network "pod" | ternary $values.podNetwork $values -}}
name: agent
{{ include "whyconn.image" .top }}
args:
  - agent
  - --network={{ .network }}
  - --listen=:{{ $values.port }}
  - --interval={{ $values.interval }}
  - --peers={{ $values.peers }}
  - --secrets=/secrets
  - --state=/state
  {{- if .controlPlane }}
  - --collected=/handover
  {{- end }}
  {{- include "whyconn.arguments" (dict "prefix" "--apiserver=" "words" .apiservers) }}
  {{- include "whyconn.arguments" (dict "prefix" "--target=" "words" $own.targets) }}
  {{- include "whyconn.arguments" (dict "prefix" "" "words" $own.extraArgs) }}
env:
  - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
ports:
  - {name: https, containerPort: {{ $values.port }}}
startupProbe:
  httpGet: {path: /healthz, port: https, scheme: HTTPS}
  periodSeconds: 1
  timeoutSeconds: 5
  failureThreshold: 120
readinessProbe:
  httpGet: {path: /healthz, port: https, scheme: HTTPS}
  timeoutSeconds: 5
livenessProbe:
  httpGet: {path: /healthz, port: https, scheme: HTTPS}
  periodSeconds: 60
  timeoutSeconds: 10
resources: {{- toYaml $values.resources | nindent 2 }}
securityContext:
  runAsNonRoot: true
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
volumeMounts:
  - {name: secrets, mountPath: /secrets, readOnly: true}
  - {name: account, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
  - {name: state, mountPath: /state}
  {{- if .controlPlane }}
  - {name: handover, mountPath: /handover, readOnly: true}
  {{- end }}
{{- end }}

{{- define "whyconn.collector" -}}
{{- $collector := .top.Values.collector -}}
name: collector
{{ include "whyconn.image" .top }}
args:
  - agent
  - --collect=/handover
  - --root=/host
  - --interval={{ .top.Values.interval }}
  {{- include "whyconn.arguments" (dict "prefix" "" "words" $collector.extraArgs) }}
env:
  - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
resources: {{- toYaml $collector.resources | nindent 2 }}
securityContext:
  runAsUser: 0 # only their owner may read the keys
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
    {{- if $collector.ruleNames }}
    add: [NET_ADMIN, NET_RAW]
    {{- else if $collector.packetEvidence }}
    add: [NET_RAW]
    {{- end }}
volumeMounts:
  - {name: handover, mountPath: /handover}
  {{- range $index, $file := .files }}
  - {name: host-{{ $index }}, mountPath: {{ print "/host" $file | clean | quote }}, readOnly: true}
  {{- end }}
{{- end }}

{{- define "whyconn.volumes" -}}
- name: secrets
  secret: {secretName: {{ include "whyconn.secret" .top | quote }}, defaultMode: 288} # 0440
- name: account # by hand, so that the collector does not get it
  projected:
    sources:
      - serviceAccountToken: {path: token}
      - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
      - downwardAPI: {items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]}
- {name: state, emptyDir: {}}
{{- if .controlPlane }}
- {name: handover, emptyDir: {medium: Memory, sizeLimit: 8Mi}}
{{- end }}
{{- /* Without a type, the runtime would make a directory on the node in place of a missing file. */}}
{{- range $index, $file := .files }}
- name: host-{{ $index }}
  hostPath: {path: {{ clean $file | quote }}, type: {{ hasSuffix "/" $file | ternary "Directory" "File" }}}
{{- end }}
{{- end }}

{{- define "whyconn.daemonset" -}}
{{- $values := .top.Values }}
{{- $component := eq .network "pod" | ternary "pod-agent" "agent" }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .name }}
  namespace: {{ .top.Release.Namespace }}
  labels: {{- include "whyconn.labels" .top | nindent 4 }}
    app.kubernetes.io/component: {{ $component }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: whyconn
      app.kubernetes.io/instance: {{ .name }}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels: {{- include "whyconn.labels" .top | nindent 8 }}
        app.kubernetes.io/instance: {{ .name }}
        app.kubernetes.io/component: {{ $component }}
      annotations:
        kubectl.kubernetes.io/default-container: agent
        {{- with $values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      {{- if eq .network "host" }}
      hostNetwork: true
      dnsPolicy: Default
      {{- end }}
      serviceAccountName: whyconn
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      {{- with $values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with $values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      nodeSelector: {{ toJson $values.nodeSelector }}
      tolerations: {{ toJson $values.tolerations }}
      {{- with .controlPlane }}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: {{ quote $values.collector.controlPlaneLabel }}, operator: {{ . }}}
      {{- end }}
      securityContext:
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - {{ include "whyconn.listener" . | indent 10 | trim }}
        {{- if .controlPlane }}
        - {{ include "whyconn.collector" . | indent 10 | trim }}
        {{- end }}
      volumes: {{- include "whyconn.volumes" . | nindent 8 }}
{{- end }}
