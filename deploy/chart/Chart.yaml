apiVersion: v2
name: framework-controller
description: Run distributed training, and any other multi-role job, on Kubernetes
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
