{{- /* With one replica a budget would either allow everything or block the draining of its node. */ -}}
{{- if gt (include "headway.replicas" . | int) 1 -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "headway.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "headway.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "headway.selector" . | nindent 6 }}
{{- end }}
