# ParameterServerStrategy: the chief hands steps to the workers, and its end is the job's.
apiVersion: frameworkcontroller.microsoft.com/v1
kind: Framework
metadata:
  name: ps-strategy
spec:
  discovery: {presets: [tensorflow], barrier: true}
  taskRoles:
  - name: chief
    frameworkAttemptCompletionPolicy:
      succeededTaskIndexes: [0]
    task: &task
      pod:
        spec:
          terminationGracePeriodSeconds: 1
          containers:
          - name: tensorflow
            image: localhost/sandbox/python
            command: [python3, examples/tensorflow/strategies.py, parameter-server]
  - {name: ps, task: *task}
  - {name: worker, taskNumber: 2, task: *task}
