apiVersion: v2
name: slackwater
description: Lends idle online capacity to batch work through a kube-scheduler extender, and takes it back in time.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
