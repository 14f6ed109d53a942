# Add `scheduler` to the cluster's own ClusterConfiguration, so that `kubeadm upgrade` keeps the wiring.
# Before 1.31 the version is v1beta3, and extraArgs is a map: {config: PATH}.
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
scheduler:
  extraArgs:
    - {name: config, value: /etc/kubernetes/kube-scheduler.yaml}
  extraVolumes:
    - name: scheduler-config
      hostPath: /etc/kubernetes/kube-scheduler.yaml
      mountPath: /etc/kubernetes/kube-scheduler.yaml
      pathType: File
      readOnly: true
