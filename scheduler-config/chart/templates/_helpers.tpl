{{/* Objects have fixed names: two releases in one cluster would lend the same memory twice, so Helm must refuse. */}}

{{- define "slackwater.selector" -}}
app.kubernetes.io/name: slackwater
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "slackwater.labels" -}}
{{ include "slackwater.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end }}

{{- define "slackwater.schedulerName" -}}
{{ eq .Values.wiring "kubeadm" | ternary "default-scheduler" "slackwater" }}
{{- end }}

{{/* Managed clusters add a suffix, as in v1.33.4-eks-1a2b3c, that upstream's tags lack. */}}
{{- define "slackwater.schedulerTag" -}}
{{ .Values.scheduler.image.tag | default (regexFind "^v[0-9]+\\.[0-9]+\\.[0-9]+" .Capabilities.KubeVersion.Version) }}
{{- end }}

{{/* The user's settings, with what the chart itself decides filled in. */}}
{{- define "slackwater.settings" -}}
{{- $access := .Values.prometheusAccess }}
{{- $files := dict }}
{{- if $access.token.secret }}
{{- $_ := set $files "tokenFile" "/etc/prometheus-access/token" }}
{{- end }}
{{- if or $access.ca.secret $access.ca.configMap }}
{{- $_ := set $files "caFile" "/etc/prometheus-access/ca.crt" }}
{{- end }}
{{- $filled := dict "lease" (dict "name" "slackwater" "namespace" .Release.Namespace) }}
{{- if $files }}
{{- $_ := set $filled "usage" (dict "prometheus" $files) }}
{{- end }}
{{- mergeOverwrite $filled (deepCopy .Values.settings) | toYaml }}
{{- end }}
