# Wires a stock kube-scheduler to `slackwater serve` on the same host or in the same pod.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection:
  # Where kubeadm puts it. Remove the line to use the pod's service account.
  kubeconfig: /etc/kubernetes/scheduler.conf
# percentageOfNodesToScore keeps its default: 100 would slow online pods too. Slackwater wakes a pod whose sample
# missed the room.
extenders:
  # Strict: reached only by pods that declare a size. They wait while Slackwater is down.
  - urlPrefix: http://127.0.0.1:8888
    filterVerb: filter
    nodeCacheCapable: true
    httpTimeout: 1s
    ignorable: false
    managedResources:
      - {name: slackwater/memory, ignoredByScheduler: true}
      - {name: slackwater/millicpu, ignoredByScheduler: true}
  # Ignorable: reached by every pod. While Slackwater is down they are scheduled as on a stock cluster.
  - urlPrefix: http://127.0.0.1:8888
    filterVerb: filter
    prioritizeVerb: prioritize
    # Enough to outweigh built-in resource scoring; from 5 it would override preferred anti-affinity.
    weight: 2
    nodeCacheCapable: true
    httpTimeout: 1s
    ignorable: true
