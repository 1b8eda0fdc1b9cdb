# Two servers that are started again however they end. They run until executionType is set to Stop.
apiVersion: frameworkcontroller.microsoft.com/v1
kind: Framework
metadata:
  name: service
spec:
  retryPolicy: {maxRetryCount: -2}
  taskRoles:
  - name: server
    taskNumber: 2
    task:
      retryPolicy: {maxRetryCount: -2}
      podGracefulDeletionTimeoutSec: 600  # so that a dead node does not hold a server back for ever
      pod:
        spec:
          terminationGracePeriodSeconds: 1
          containers:
          - name: main
            image: busybox:stable
            command: [sh, -c, 'echo "hello from $FC_POD_NAME" > /tmp/index.html; exec httpd -f -p 8080 -h /tmp']
            readinessProbe:
              httpGet: {port: 8080}
              periodSeconds: 1
