# tf_cnn_benchmarks (tensorflow/benchmarks) on two parameter servers and three workers, on CPUs.
# It trains on synthetic images; for CIFAR-10, mount it and add --data_name=cifar10 --data_dir=...
# The image must hold TensorFlow and the benchmark at workingDir. See docs/examples.md.
apiVersion: frameworkcontroller.microsoft.com/v1
kind: Framework
metadata:
  name: tf-cnn-benchmarks-cpu
spec:
  retryPolicy:
    fancyRetryPolicy: true
    maxRetryCount: 2
  taskRoles:
  - name: ps
    taskNumber: 2
    task: &task
      podGracefulDeletionTimeoutSec: 1800
      pod:
        spec:
          serviceAccountName: frameworkbarrier
          initContainers:
          - name: barrier
            image: frameworkcontroller/frameworkbarrier
            volumeMounts:
            - {name: barrier, mountPath: /mnt/frameworkbarrier}
          containers:
          - name: tensorflow
            image: frameworkcontroller/tensorflow-examples:cpu
            workingDir: /tensorflow/benchmarks/scripts/tf_cnn_benchmarks
            env:
            - {name: TF_USE_LEGACY_KERAS, value: "1"}  # from TensorFlow 2.16 on it needs the tf-keras package
            command:
            - sh
            - -c
            - |
              set -e
              FB_PS_PORT=4001 FB_WORKER_PORT=5001 . /mnt/frameworkbarrier/injector.sh
              exec python tf_cnn_benchmarks.py \
                --job_name=$FC_TASKROLE_NAME --task_index=$FC_TASK_INDEX \
                --ps_hosts=$FB_PS_ADDRESSES --worker_hosts=$FB_WORKER_ADDRESSES \
                --variable_update=parameter_server --cross_replica_sync=false \
                --model=alexnet --batch_size=8 --num_batches=10 \
                --device=cpu --local_parameter_device=cpu --data_format=NHWC
            volumeMounts:
            - {name: barrier, mountPath: /mnt/frameworkbarrier}
          volumes:
          - name: barrier
            emptyDir: {}
  - name: worker
    taskNumber: 3
    frameworkAttemptCompletionPolicy:
      minSucceededTaskCount: 3
    task: *task
