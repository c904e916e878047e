{{- define "headway.name" -}}
{{- $name := ternary .Release.Name (printf "%s-headway" .Release.Name) (contains "headway" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | replace "." "-" | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "headway.selector" -}}
app.kubernetes.io/name: headway
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "headway.labels" -}}
{{ include "headway.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | quote }}
{{- end -}}

{{/* A key without its case and separators: Headway reads web-config, web_config and webConfig alike. */}}
{{- define "headway.key" -}}
{{- regexReplaceAll "[-_.]" (lower .) "" -}}
{{- end -}}

{{/* Not empty if config or env gives a value to the setting .key. */}}
{{- define "headway.sets" -}}
{{- range $key, $value := .Values.config -}}
  {{- if and $value (eq (include "headway.key" $key) $.key) }}yes{{ end -}}
{{- end -}}
{{- range .Values.env -}}
  {{- if and (or .value .valueFrom) (eq (include "headway.key" .name) (print "headway" $.key)) }}yes{{ end -}}
{{- end -}}
{{- end -}}

{{/* Not empty if the store is known to be PostgreSQL. A variable outranks the file. */}}
{{- define "headway.postgres" -}}
{{- $store := "" -}}
{{- range $key, $value := .Values.config -}}
  {{- if eq (include "headway.key" $key) "store" }}{{ $store = toString $value }}{{ end -}}
{{- end -}}
{{- range .Values.env -}}
  {{- if and (eq .name "HEADWAY_STORE") (or .value .valueFrom) }}{{ $store = toString .value }}{{ end -}}
{{- end -}}
{{- if (.Values.postgres).existingSecret -}}
  {{- if include "headway.sets" (dict "Values" .Values "key" "store") -}}
    {{- fail "postgres.existingSecret gives the store: remove store from config, and HEADWAY_STORE from env" -}}
  {{- end -}}
  yes
{{- else if regexMatch "^postgres(ql)?://" $store -}}
  yes
{{- end -}}
{{- end -}}

{{- define "headway.replicas" -}}
{{- $replicas := .Values.replicas | default 1 | int -}}
{{- if and (gt $replicas 1) (not (include "headway.postgres" .)) -}}
  {{- fail (print "replicas above 1 need a shared store, or each copy would announce every incident: "
    "put a postgres:// URL in a Secret, and name that in postgres.existingSecret") -}}
{{- end -}}
{{- $replicas -}}
{{- end -}}

{{/* Fails on a password or a private key that is written out anywhere in .value: a values file is no place for one. */}}
{{- define "headway.refuseSecrets" -}}
{{- if kindIs "map" .value -}}
  {{- range $key, $value := .value -}}
    {{- include "headway.refuseSecrets" (dict "path" (printf "%s.%s" $.path $key) "value" $value) -}}
  {{- end -}}
{{- else if kindIs "slice" .value -}}
  {{- range .value -}}
    {{- include "headway.refuseSecrets" (dict "path" $.path "value" .) -}}
  {{- end -}}
{{- else if .value -}}
  {{- $text := toString .value -}}
  {{- $secretKey := and (regexMatch "(password|passphrase|secret)$" (include "headway.key" .path)) (not (contains "${" $text)) -}}
  {{- $secretText := regexMatch `PRIVATE KEY-----|(?i:password|secret|SecretAccessKey|(session|access\.|refresh\.)token)\s*=\s*["']?([^"'$\s]|\$[^{])|://[^/@\s]*:[^/@\s$][^/@\s]*@` $text -}}
  {{- if or $secretKey $secretText -}}
    {{- fail (printf "%s holds a secret: put it in a Secret, and refer to it through secretMounts or env" .path) -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{- define "headway.config" -}}
{{- include "headway.refuseSecrets" (dict "path" "config" "value" .Values.config) -}}
{{- if include "headway.sets" (dict "Values" .Values "key" "listen") -}}
  {{- fail "the chart sets listen, since the probes and the Service depend on it: set service.port instead" -}}
{{- end -}}
{{- $own := dict "listen" ":9480" -}}
{{- if not (or (include "headway.postgres" .) (include "headway.sets" (dict "Values" .Values "key" "store"))) -}}
  {{- $_ := set $own "store" "/var/lib/headway/headway.db" -}}
{{- end -}}
{{- toYaml (merge $own (.Values.config | default dict)) -}}
{{- end -}}

{{/* Not empty if config has a URL or a client's settings. No pattern can tell which of those hold a token. */}}
{{- define "headway.confidential" -}}
{{- range $key, $value := .Values.config -}}
  {{- if ne (include "headway.key" $key) "externalurl" -}}
    {{- regexFind `(?i)://|webhook|alertmanager|rabbit|client` (toJson (dict $key $value)) -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* A value of env, unless it is put together from $(OTHER) variables, which Kubernetes does only in the pod's own text. */}}
{{- define "headway.literal" -}}
{{- if and .value (not (regexMatch `\$\([A-Za-z_]\w*\)` (toString .value))) }}{{ toString .value | b64enc }}{{ end -}}
{{- end -}}

{{/* The values that are written out in env, as a Secret's data. Any may be a secret. */}}
{{- define "headway.envValues" -}}
{{- $data := dict -}}
{{- range .Values.env -}}
  {{- if include "headway.literal" . }}{{ $_ := set $data .name (include "headway.literal" .) }}{{ end -}}
{{- end -}}
{{- with $data }}{{ toYaml . }}{{ end -}}
{{- end -}}

{{- define "headway.env" -}}
{{- $env := list -}}
{{- with (.Values.postgres).existingSecret -}}
  {{- $reference := dict "secretKeyRef" (dict "name" . "key" ($.Values.postgres.key | default "uri")) -}}
  {{- $env = append $env (dict "name" "HEADWAY_STORE" "valueFrom" $reference) -}}
{{- end -}}
{{- range .Values.env -}}
  {{- $reference := dict "secretKeyRef" (dict "name" (print (include "headway.name" $) "-chart-env") "key" .name) -}}
  {{- $env = append $env (ternary . (dict "name" .name "valueFrom" $reference) (empty (include "headway.literal" .))) -}}
{{- end -}}
{{- toYaml $env -}}
{{- end -}}

{{/* Every route is also served without the path of external-url, so these need no prefix. */}}
{{- define "headway.probes" -}}
{{- if .Values.probes -}}
{{ toYaml .Values.probes }}
{{- else if include "headway.sets" (dict "Values" .Values "key" "webconfig") -}}
{{- /* To go on probing the port would tell nothing, and log a failed TLS handshake each time. */ -}}
startupProbe:
  tcpSocket: {port: http}
  periodSeconds: 2
  failureThreshold: 60
{{- else -}}
livenessProbe:
  httpGet: {path: /healthz, port: http}
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: http}
  timeoutSeconds: 5
{{- end -}}
{{- end -}}

{{/* Not empty if there is to be a claim. With no default StorageClass a claim would keep the pod pending for ever. */}}
{{- define "headway.persists" -}}
{{- $wanted := .Values.persistence | default dict -}}
{{- if include "headway.postgres" . -}}
  {{- /* A claim from before PostgreSQL holds the only copy of that past, so the move must not delete it. */ -}}
  {{- if and (ne (toString $wanted.enabled) "false") (lookup "v1" "PersistentVolumeClaim" .Release.Namespace (include "headway.name" .)) -}}
    yes
  {{- end -}}
{{- else if kindIs "bool" $wanted.enabled -}}
  {{- if $wanted.enabled }}yes{{ end -}}
{{- else if or $wanted.existingClaim $wanted.storageClass -}}
  yes
{{- else if lookup "v1" "PersistentVolumeClaim" .Release.Namespace (include "headway.name" .) -}}
  yes
{{- else -}}
  {{- $classes := lookup "storage.k8s.io/v1" "StorageClass" "" "" -}}
  {{- /* Only with no cluster to ask, as under helm template, is there not even an empty list. */ -}}
  {{- if not $classes }}yes{{ end -}}
  {{- range $classes.items -}}
    {{- range $key, $value := .metadata.annotations -}}
      {{- if and (hasSuffix "kubernetes.io/is-default-class" $key) (eq $value "true") }}yes{{ end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end -}}
