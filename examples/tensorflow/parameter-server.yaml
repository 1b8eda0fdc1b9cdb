# Two parameter servers and three workers train a small CNN.
#
#   frameworkctl run --sandbox examples/tensorflow/parameter-server.yaml     (from the repository's root)
#
# On another cluster, use an image built from the Dockerfile beside this file, and provide the service account
# `frameworkbarrier` and a ReadWriteMany claim `shared`. See docs/examples.md.
apiVersion: frameworkcontroller.microsoft.com/v1
kind: Framework
metadata:
  generateName: digits-
spec:
  retryPolicy:
    fancyRetryPolicy: true
    maxRetryCount: 1
  taskRoles:
  - name: ps
    taskNumber: 2
    task: &task
      pod:
        spec:
          serviceAccountName: frameworkbarrier
          terminationGracePeriodSeconds: 2
          initContainers:
          - name: barrier
            image: frameworkcontroller/frameworkbarrier
            volumeMounts:
            - {name: barrier, mountPath: /mnt/frameworkbarrier}
          containers:
          - name: tensorflow
            image: localhost/sandbox/python
            command:
            - sh
            - -c
            - |
              set -e
              FB_PS_PORT=4001 FB_WORKER_PORT=5001 . /mnt/frameworkbarrier/injector.sh
              exec python3 examples/tensorflow/train.py \
                --job_name=$FC_TASKROLE_NAME --task_index=$FC_TASK_INDEX \
                --ps_hosts=$FB_PS_ADDRESSES --worker_hosts=$FB_WORKER_ADDRESSES \
                --train_dir=/mnt/shared/$FC_FRAMEWORK_NAME
            volumeMounts:
            - {name: barrier, mountPath: /mnt/frameworkbarrier}
            - {name: shared, mountPath: /mnt/shared}
          volumes:
          - name: barrier
            emptyDir: {}
          - name: shared
            persistentVolumeClaim: {claimName: shared}
  - name: worker
    taskNumber: 3
    frameworkAttemptCompletionPolicy:
      minSucceededTaskCount: 3  # the servers never end by themselves
    task: *task
