# A Volcano Job whose script builds TF_CONFIG from the svc plugin's host file.
apiVersion: batch.volcano.sh/v1alpha1
kind: Job
metadata:
  name: from-volcano
spec:
  plugins:
    env: []
    svc: [--disable-network-policy=true]
  tasks:
  - name: worker
    replicas: 2
    policies:
    - {event: TaskCompleted, action: CompleteJob}
    template:
      spec:
        restartPolicy: Never
        containers:
        - name: tensorflow
          image: localhost/sandbox/python
          command:
          - sh
          - -c
          - |
            workers=$(sed 's/.*/"&:2222"/' /etc/volcano/worker.host | tr '\n' ,)
            export TF_CONFIG='{"cluster": {"worker": ['$workers']}, "task": {"type": "worker", "index": '$VC_TASK_INDEX'}}'
            exec python3 examples/tensorflow/strategies.py multi-worker
