# Lets a pod ask for Picket with `runtimeClassName: picket`.
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: picket
handler: picket
