apiVersion: v1
kind: ConfigMap
metadata:
  name: slackwater
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "slackwater.labels" . | nindent 4 }}
data:
  settings.yaml: | {{- include "slackwater.settings" . | nindent 4 }}
