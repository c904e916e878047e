{{- with include "headway.envValues" . -}}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "headway.name" $ }}-chart-env
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "headway.labels" $ | nindent 4 }}
data: {{- . | nindent 2 }}
{{- end }}
