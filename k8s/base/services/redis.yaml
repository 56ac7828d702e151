apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: redis
  labels: {role: redis}
spec:
  serviceName: redis
  selector:
    matchLabels: {role: redis}
  template:
    metadata:
      labels: {role: redis}
    spec:
      containers:
        - name: main
          image: redis:8.2.3-alpine
          args: [redis-server, --bind, 0.0.0.0, --port, "6379", --dir, /data, --appendonly, "yes", --save, "",
                 --maxmemory-policy, noeviction, --requirepass, $(REDISCLI_AUTH)]
          env:
            - name: REDISCLI_AUTH
              valueFrom: {secretKeyRef: {name: birdfuse, key: REDIS_PASSWORD}}
          ports: [{name: redis, containerPort: 6379}]
          volumeMounts: [{name: data, mountPath: /data}]
          readinessProbe:
            exec: {command: [redis-cli, -e, -p, "6379", ping]}
            timeoutSeconds: 5
          livenessProbe:
            tcpSocket: {port: redis}
            failureThreshold: 6
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 1Gi}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 2Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: redis
  labels: {role: redis}
spec:
  selector: {role: redis}
  ports: [{name: redis, port: 6379}]
