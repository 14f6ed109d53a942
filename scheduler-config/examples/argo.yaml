# Every step is offline, and is retried after an eviction. Sizes are learned for each template.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: reindex-
spec:
  entrypoint: shard
  schedulerName: slackwater
  podPriorityClassName: slackwater-offline
  podMetadata:
    labels: {slackwater/tier: offline}
  # Argo adds two containers of its own. One request would keep the pod off a fully requested node, and one
  # missing limit would leave it with no size.
  podSpecPatch: |
    initContainers:
      - name: init
        resources:
          requests: {memory: "0", cpu: "0"}
          limits: {memory: 128Mi, cpu: 500m}
    containers:
      - name: wait
        resources:
          requests: {memory: "0", cpu: "0"}
          limits: {memory: 128Mi, cpu: 500m}
  templates:
    - name: shard
      retryStrategy:
        # An eviction can end a step as an Error (its pod was deleted) or as a Failure (SIGTERM).
        retryPolicy: Always
        limit: "10"
        backoff: {duration: 30s, factor: 2}
      container:
        name: main
        image: busybox:1.37
        command: [sleep, "600"]
        resources:
          requests: {memory: "0", cpu: "0"}
          limits: {memory: 2Gi, cpu: "1"}
