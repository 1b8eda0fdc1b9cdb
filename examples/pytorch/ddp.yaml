# Three pods of PyTorch DDP. The image needs torch and scikit-learn; in the sandbox, install torch beside frameworkctl.
apiVersion: frameworkcontroller.microsoft.com/v1
kind: Framework
metadata:
  name: ddp
spec:
  gang: {}
  discovery: {presets: [pytorch], barrier: true}
  taskRoles:
  - name: worker
    taskNumber: 3
    task:
      pod:
        spec:
          containers:
          - name: pytorch
            image: localhost/sandbox/python
            command: [torchrun, examples/pytorch/ddp.py]
