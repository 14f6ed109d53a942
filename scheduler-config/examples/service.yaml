# A lender needs no marking, and stays on the default scheduler. When it scales out, offline pods are evicted to
# make room for the new replicas' requests.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkout
spec:
  selector:
    matchLabels: {app: checkout}
  template:
    metadata:
      labels: {app: checkout}
    spec:
      containers:
        - name: main
          image: nginx:1.27
          ports:
            - {name: http, containerPort: 80}
          # Guaranteed: the kernel kills it last, and its CPU request is its weight against offline pods.
          resources:
            requests: {memory: 4Gi, cpu: "2"}
            limits: {memory: 4Gi, cpu: "2"}
---
apiVersion: v1
kind: Service
metadata:
  name: checkout
spec:
  selector: {app: checkout}
  ports:
    - {port: 80, targetPort: http}
---
# It measures the service's own pods against their requests, so offline neighbours' use does not count.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: checkout
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: checkout}
  minReplicas: 2
  maxReplicas: 20
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 60}
