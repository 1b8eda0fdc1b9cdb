# MirroredStrategy in one pod: over its GPUs, or without any, over two logical CPUs.
apiVersion: frameworkcontroller.microsoft.com/v1
kind: Framework
metadata:
  name: mirrored
spec:
  taskRoles:
  - name: worker
    task:
      pod:
        spec:
          containers:
          - name: tensorflow
            image: localhost/sandbox/python
            command: [python3, examples/tensorflow/strategies.py, mirrored]
