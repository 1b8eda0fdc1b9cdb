# The claim `shared` that the examples use, on an NFS export. Set the server and the path. The sandbox has its own.
apiVersion: v1
kind: PersistentVolume
metadata:
  name: shared-nfs
spec:
  capacity: {storage: 100Gi}
  accessModes: [ReadWriteMany]
  storageClassName: ""
  nfs: {server: nfs.example.com, path: /exports/training}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: shared
spec:
  accessModes: [ReadWriteMany]
  storageClassName: ""
  volumeName: shared-nfs
  resources:
    requests: {storage: 100Gi}
