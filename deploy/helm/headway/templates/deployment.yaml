{{- $image := .Values.image -}}
{{- $postgres := include "headway.postgres" . -}}
{{- $recent := semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "headway.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "headway.labels" . | nindent 4 }}
spec:
  replicas: {{ include "headway.replicas" . }}
  {{- if $postgres }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  # Behind web-config a pod counts as ready once its port is open, which is before its first round.
  minReadySeconds: 10
  {{- else }}
  # Never two at once: they would give different answers, and the new pod would wait for the old one's volume.
  strategy: {type: Recreate}
  {{- end }}
  selector:
    matchLabels: {{- include "headway.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "headway.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      annotations:
        checksum/config: {{ print (include "headway.config" .) (include "headway.envValues" .) | sha256sum | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      automountServiceAccountToken: false
      # A Service named headway would otherwise set HEADWAY_* variables, which are settings.
      enableServiceLinks: false
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key, $value := pick .Values "serviceAccountName" "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}{{ dict $key $value | toYaml | nindent 6 }}{{ end }}
      {{- end }}
      {{- if $postgres }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "headway.selector" . | nindent 14 }}
          {{- if $recent }}
          # Pods that are about to be replaced must not push the new ones together.
          matchLabelKeys: [pod-template-hash]
          {{- end }}
      {{- end }}
      containers:
        - name: headway
          image: "{{ required "set image.repository to the image that you built" $image.repository }}:{{ required "set image.tag" $image.tag }}"
          imagePullPolicy: {{ $image.pullPolicy }}
          args: [serve, --config, /etc/headway/headway.yaml]
          ports:
            - {name: http, containerPort: 9480}
          {{- if or .Values.env (.Values.postgres).existingSecret }}
          env: {{- include "headway.env" . | nindent 12 }}
          {{- end }}
          {{- range $key, $value := pick .Values "envFrom" "resources" "securityContext" }}
          {{- if $value }}{{ dict $key $value | toYaml | nindent 10 }}{{ end }}
          {{- end }}
          {{- include "headway.probes" . | nindent 10 }}
          {{- if and $postgres $recent }}
          # It answers until the Service has dropped it. The kubelet does the waiting, since the image has no sleep.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          {{- end }}
          volumeMounts:
            - {name: config, mountPath: /etc/headway, readOnly: true}
            {{- if not $postgres }}
            - {name: store, mountPath: /var/lib/headway}
            {{- end }}
            {{- range $i, $secret := .Values.secretMounts }}
            - {name: secret-{{ $i }}, mountPath: {{ $secret.mountPath | default (print "/etc/secrets/" $secret.name) | quote }}, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: config
          {{- if include "headway.confidential" . }}
          secret: {secretName: {{ include "headway.name" . }}-chart-config}
          {{- else }}
          configMap: {name: {{ include "headway.name" . }}}
          {{- end }}
        {{- if not $postgres }}
        - name: store
          {{- if include "headway.persists" . }}
          persistentVolumeClaim: {claimName: {{ (.Values.persistence).existingClaim | default (include "headway.name" .) | quote }}}
          {{- else }}
          emptyDir: {}
          {{- end }}
        {{- end }}
        {{- range $i, $secret := .Values.secretMounts }}
        - name: secret-{{ $i }}
          secret: {secretName: {{ $secret.name | quote }}}
        {{- end }}
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
