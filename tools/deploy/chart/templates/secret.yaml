{{- if not .Values.existingSecret }}
apiVersion: v1
kind: Secret
metadata:
  name: whyconn
  namespace: {{ .Release.Namespace }}
  labels: {{- include "whyconn.labels" . | nindent 4 }}
data:
  {{- with (lookup "v1" "Secret" .Release.Namespace "whyconn").data }}
  {{- toYaml . | nindent 2 }}
  {{- else }}
  {{- /* The CA's key is thrown away: it signs this one certificate. */}}
  {{- $ca := genCAWithKey "whyconn" 3650 (genPrivateKey "ecdsa") }}
  {{- $own := genSignedCertWithKey "whyconn-agent" nil (list "whyconn-agent") 3650 $ca (genPrivateKey "ecdsa") }}
  ca.crt: {{ b64enc $ca.Cert }}
  tls.crt: {{ b64enc $own.Cert }}
  tls.key: {{ b64enc $own.Key }}
  token: {{ randAlphaNum 48 | b64enc }}
  {{- end }}
{{- end }}
