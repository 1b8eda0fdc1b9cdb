# Four independent tasks. Each is retried alone, and the Framework succeeds once all have.
apiVersion: frameworkcontroller.microsoft.com/v1
kind: Framework
metadata:
  name: batch
spec:
  taskRoles:
  - name: shard
    taskNumber: 4
    task:
      retryPolicy: {fancyRetryPolicy: true, maxRetryCount: 2}
      pod:
        spec:
          containers:
          - name: main
            image: busybox:stable
            command: [sh, -c, 'echo "shard $FC_TASK_INDEX is done"']
