# Batch work in borrowed capacity, marked in full: it needs no onboarding policy.
apiVersion: batch/v1
kind: Job
metadata:
  name: transcode
spec:
  completions: 8
  parallelism: 4
  backoffLimit: 3
  # An eviction is not the Job's fault, and would otherwise count against backoffLimit.
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget, status: "True"}]
  template:
    metadata:
      labels: {slackwater/tier: offline}
      annotations: {slackwater/runtime: 10m}
    spec:
      schedulerName: slackwater
      priorityClassName: slackwater-offline
      restartPolicy: Never  # podFailurePolicy demands it
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "600"]
          resources:
            requests: {memory: "0", cpu: "0"}  # left out, they would be copied from the limits
            limits:
              memory: 4Gi
              cpu: "1"
              slackwater/memory: 3Gi
              slackwater/millicpu: "500"
