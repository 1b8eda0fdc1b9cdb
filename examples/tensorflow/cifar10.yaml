# CIFAR-10 from the claim `shared`, which holds an unpacked cifar-10-batches-py; nfs-volume.yaml makes such a claim.
# The code is cloned into the same volume. Set the repository below, and the MLflow server if you have one.
apiVersion: v1
kind: ConfigMap
metadata:
  name: cifar10
data:
  REPOSITORY: https://git.example.com/framework-controller.git
  MLFLOW_TRACKING_URI: ""
  STEPS: "10000"
---
apiVersion: frameworkcontroller.microsoft.com/v1
kind: Framework
metadata:
  name: cifar10
spec:
  keepPods: All
  retryPolicy: {fancyRetryPolicy: true, maxRetryCount: 1}
  taskRoles:
  - name: worker
    task:
      pod:
        spec:
          initContainers:
          - name: clone
            image: alpine/git
            command: [git, clone, --, $(REPOSITORY), /mnt/shared/code/$(FC_POD_UID)]
            envFrom: &settings [{configMapRef: {name: cifar10}}]
            volumeMounts: &mounts [{name: shared, mountPath: /mnt/shared}]
          containers:
          - name: tensorflow
            image: localhost/sandbox/python
            command:
            - python3
            - /mnt/shared/code/$(FC_POD_UID)/examples/tensorflow/strategies.py
            - mirrored
            - --steps=$(STEPS)
            - --data_dir=/mnt/shared/cifar-10-batches-py
            - --train_dir=/mnt/shared/runs/$(FC_FRAMEWORK_UID)
            envFrom: *settings
            volumeMounts: *mounts
          volumes:
          - name: shared
            persistentVolumeClaim: {claimName: shared}
