apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {colour: red}
---
# Two containers that share a network and a directory.
apiVersion: v1
kind: Pod
metadata: {name: pair}
spec:
  runtimeClassName: picket
  nodeName: node
  dnsPolicy: Default
  volumes:
    - {name: shared, emptyDir: {}}
    - {name: settings, configMap: {name: settings}}
  containers:
    - name: server
      image: localhost/busybox
      imagePullPolicy: Never
      command: [sh, -c, 'echo served >/shared/index.html; httpd -p 8080 -h /shared; trap exit TERM; sleep 1000 & wait']
      volumeMounts:
        - {name: shared, mountPath: /shared}
        - {name: settings, mountPath: /settings}
      readinessProbe: {httpGet: {port: 8080}, periodSeconds: 1}
    - name: client
      image: localhost/busybox
      imagePullPolicy: Never
      command: [sh, -c, 'until wget -qO- 127.0.0.1:8080; do sleep 0.2; done; trap exit TERM; sleep 1000 & wait']
      volumeMounts:
        - {name: shared, mountPath: /shared}
      readinessProbe: {exec: {command: [test, -e, /shared/index.html]}, periodSeconds: 1, timeoutSeconds: 10}
      securityContext:
        runAsUser: 1000
        readOnlyRootFilesystem: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
---
apiVersion: v1
kind: Pod
metadata: {name: greedy}
spec:
  runtimeClassName: picket
  nodeName: node
  dnsPolicy: Default
  restartPolicy: Never
  containers:
    - name: greedy
      image: localhost/busybox
      imagePullPolicy: Never
      command: [sh, -c, 'sleep 1; exec tail /dev/zero']
      resources: {limits: {memory: 64Mi}}
---
apiVersion: v1
kind: Pod
metadata: {name: polite}
spec:
  runtimeClassName: picket
  nodeName: node
  dnsPolicy: Default
  terminationGracePeriodSeconds: 600
  volumes:
    - {name: out, hostPath: {path: /var/tmp}}
  containers:
    - name: polite
      image: localhost/busybox
      imagePullPolicy: Never
      command: [sh, -c, 'trap "echo goodbye >/out/last-words; exit" TERM; echo ready; sleep 1000 & wait']
      volumeMounts:
        - {name: out, mountPath: /out}
