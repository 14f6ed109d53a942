{{- if ne .Values.wiring "kubeadm" }}
{{- $config := include "slackwater.schedulerConfig" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: slackwater-scheduler
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "slackwater.labels" . | nindent 4 }}
data:
  config.yaml: | {{- $config | nindent 4 }}
---
# A StatefulSet, because each replica needs a state directory of its own.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: slackwater
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "slackwater.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.scheduler.replicas }}
  serviceName: slackwater
  # A replica that cannot start must not hold up the other. Updates still go one at a time.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "slackwater.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "slackwater.podLabels" . | nindent 8 }}
      annotations:
        # The scheduler reads its file once. Slackwater reloads its own, so that has no checksum.
        checksum/scheduler-config: {{ sha256sum $config }}
        kubectl.kubernetes.io/default-container: slackwater
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- include "slackwater.podSpec" . | nindent 6 }}
      initContainers:
        # A sidecar: it is ready before the scheduler can take its lease, and is stopped after the scheduler.
        - restartPolicy: Always
          {{- include "slackwater.container" . | nindent 10 }}
      containers:
        - name: kube-scheduler
          image: "{{ .Values.scheduler.image.repository }}:{{ include "slackwater.schedulerTag" . }}"
          command:
            - kube-scheduler
            - --config=/etc/kube-scheduler/config.yaml
            - --secure-port=10259
            {{- range .Values.scheduler.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: scheduler, containerPort: 10259}
          # /livez and /readyz came with 1.31.
          {{- $split := semverCompare ">=1.31.0-0" .Capabilities.KubeVersion.Version }}
          readinessProbe:
            httpGet: {path: {{ ternary "/readyz" "/healthz" $split }}, port: scheduler, scheme: HTTPS}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: {{ ternary "/livez" "/healthz" $split }}, port: scheduler, scheme: HTTPS}
            timeoutSeconds: 5
            failureThreshold: 8
          resources: {{- toYaml .Values.scheduler.resources | nindent 12 }}
          securityContext: {{- include "slackwater.confined" . | nindent 12 }}
          volumeMounts:
            - {name: scheduler-config, mountPath: /etc/kube-scheduler, readOnly: true}
      volumes:
        - name: scheduler-config
          configMap: {name: slackwater-scheduler}
        {{- include "slackwater.volumes" . | nindent 8 }}
      nodeSelector: {{- merge (dict) .Values.nodeSelector (dict "kubernetes.io/os" "linux") | toYaml | nindent 8 }}
      {{- with .Values.tolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
      affinity:
        {{- with .Values.affinity }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "slackwater.selector" . | nindent 20 }}
        {{- end }}
  {{- if .Values.state.persistent }}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: {{ .Values.state.size }}}}
        {{- with .Values.state.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
  {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: slackwater
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "slackwater.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "slackwater.selector" . | nindent 6 }}
{{- end }}
