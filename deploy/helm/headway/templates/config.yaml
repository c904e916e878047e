{{- $secret := include "headway.confidential" . -}}
apiVersion: v1
kind: {{ if $secret }}Secret{{ else }}ConfigMap{{ end }}
metadata:
  name: {{ include "headway.name" . }}{{ if $secret }}-chart-config{{ end }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "headway.labels" . | nindent 4 }}
data:
  {{- if $secret }}
  headway.yaml: {{ print (include "headway.config" .) "\n" | b64enc }}
  {{- else }}
  headway.yaml: | {{- include "headway.config" . | nindent 4 }}
  {{- end }}
