# MultiWorkerMirroredStrategy that goes on from its checkpoint. With --rehearse it crashes once, and then hangs once.
apiVersion: frameworkcontroller.microsoft.com/v1
kind: Framework
metadata: {name: recovery}
spec:
  gang: {}
  discovery: {presets: [tensorflow]}
  retryPolicy: {maxRetryCount: 3, retryDisruptions: true}
  recovery:
    inPlace: true
    hangTimeoutSec: 45  # above the slowest 100 steps of a busy laptop
    progressPattern: '^step (\d+)'
    gracePeriodSec: 1  # TensorFlow catches SIGTERM, and trains on
  taskRoles:
  - name: worker
    taskNumber: 2
    task:
      pod:
        spec:
          terminationGracePeriodSeconds: 1
          affinity:  # apart if there is room, so that each can vouch for the other
            podAntiAffinity:
              preferredDuringSchedulingIgnoredDuringExecution:
              - weight: 100
                podAffinityTerm:
                  topologyKey: kubernetes.io/hostname
                  labelSelector: {matchLabels: {FC_FRAMEWORK_NAME: '{{FC_FRAMEWORK_NAME}}'}}
          containers:
          - name: tensorflow
            image: localhost/sandbox/python
            command: [python3, examples/tensorflow/strategies.py, multi-worker]
            args: [--steps=1500, --train_dir=/mnt/$(FC_FRAMEWORK_UID), --rehearse]
            volumeMounts: [{name: shared, mountPath: /mnt}]
          volumes: [{name: shared, persistentVolumeClaim: {claimName: shared}}]
