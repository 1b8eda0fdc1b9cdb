# Two clients find a server through the barrier. When both have succeeded, the server is stopped.
apiVersion: frameworkcontroller.microsoft.com/v1
kind: Framework
metadata:
  name: batch-with-service
spec:
  retryPolicy: {fancyRetryPolicy: true, maxRetryCount: 1}
  taskRoles:
  - name: server
    task:
      pod:
        spec:
          terminationGracePeriodSeconds: 1
          containers:
          - name: main
            image: busybox:stable
            command: [sh, -c, 'echo "hello from $FC_POD_NAME" > /tmp/index.html; exec httpd -f -p 8080 -h /tmp']
  - name: client
    taskNumber: 2
    frameworkAttemptCompletionPolicy: {minSucceededTaskCount: 2}
    task:
      pod:
        spec:
          serviceAccountName: frameworkbarrier
          initContainers:
          - name: barrier
            image: frameworkcontroller/frameworkbarrier
            volumeMounts:
            - {name: barrier, mountPath: /mnt/frameworkbarrier}
          containers:
          - name: main
            image: busybox:stable
            command:
            - sh
            - -c
            - |
              FB_SERVER_PORT=8080 FB_CLIENT_PORT=0 . /mnt/frameworkbarrier/injector.sh
              until wget -q -O - "http://$FB_SERVER_ADDRESSES"; do sleep 1; done
            volumeMounts:
            - {name: barrier, mountPath: /mnt/frameworkbarrier}
          volumes:
          - name: barrier
            emptyDir: {}
