# `frameworkctl run` takes this as it is; `frameworkctl convert` prints the Framework that it becomes.
apiVersion: kubeflow.org/v1
kind: TFJob
metadata:
  name: from-tfjob
spec:
  successPolicy: AllWorkers
  tfReplicaSpecs:
    Worker:
      replicas: 2
      template:
        spec:
          containers:
          - name: tensorflow
            image: localhost/sandbox/python
            command: [python3, examples/tensorflow/strategies.py, multi-worker]
