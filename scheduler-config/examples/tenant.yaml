# One tenant in two namespaces: neither a LimitRange nor a quota on Services can tell tiers apart within one.
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: v1
kind: LimitRange
metadata: {name: online, namespace: shop}
spec:
  limits:
    - type: Container
      default: {memory: 512Mi, cpu: 500m}
      defaultRequest: {memory: 512Mi, cpu: 500m}
      # A floor on requests also keeps borrowers out of this namespace.
      min: {memory: 16Mi, cpu: 10m}
      max: {memory: 16Gi, cpu: "8"}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: online, namespace: shop}
spec:
  hard:
    requests.memory: 32Gi
    requests.cpu: "16"
    pods: "20"
    services: "10"
---
apiVersion: v1
kind: Namespace
metadata:
  name: shop-batch
---
apiVersion: v1
kind: LimitRange
metadata: {name: offline, namespace: shop-batch}
spec:
  limits:
    # No min and no maxLimitRequestRatio: both refuse a request of zero.
    - type: Container
      default: {memory: 1Gi, cpu: 500m}
      defaultRequest: {memory: "0", cpu: "0"}
      max: {memory: 16Gi, cpu: "8"}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: offline, namespace: shop-batch}
spec:
  hard:
    # A borrower requests nothing, so its limits are what is counted, and its declared size if it has one.
    limits.memory: 64Gi
    limits.cpu: "32"
    requests.slackwater/memory: 40Gi
    requests.slackwater/millicpu: "20000"
    pods: "50"
    services: "2"
---
# Room for the few online pods that batch work needs beside it, such as Spark drivers. They count above too.
apiVersion: v1
kind: ResourceQuota
metadata: {name: drivers, namespace: shop-batch}
spec:
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: NotIn, values: [slackwater-offline]}
  hard:
    requests.memory: 8Gi
    requests.cpu: "4"
    pods: "4"
