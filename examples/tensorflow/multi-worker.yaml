apiVersion: frameworkcontroller.microsoft.com/v1
kind: Framework
metadata: {name: multi-worker}
spec:
  gang: {}
  discovery: {presets: [tensorflow], barrier: true}
  retryPolicy: {fancyRetryPolicy: true, maxRetryCount: 1}
  taskRoles:
  - name: worker
    taskNumber: 2
    task:
      pod:
        spec:
          terminationGracePeriodSeconds: 1  # TensorFlow catches SIGTERM, and trains on
          containers:
          - name: tensorflow
            image: localhost/sandbox/python
            command: [python3, examples/tensorflow/strategies.py, multi-worker, --steps=800, --train_dir=/mnt/$(FC_FRAMEWORK_UID)]
            volumeMounts: [{name: shared, mountPath: /mnt}]
          volumes: [{name: shared, persistentVolumeClaim: {claimName: shared}}]
