apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: store
  labels: {role: store}
spec:
  serviceName: store
  selector:
    matchLabels: {role: store}
  template:
    metadata:
      labels: {role: store}
    spec:
      containers:
        - name: main
          image: pgsty/silo:RELEASE.2026-11-12T00-00-00Z
          args: [server, --address, "0.0.0.0:9000", --certs-dir, /tmp/certs, /data]
          env:
            - name: MINIO_ROOT_USER
              valueFrom: {secretKeyRef: {name: birdfuse, key: STORE_ACCESS_KEY}}
            - name: MINIO_ROOT_PASSWORD
              valueFrom: {secretKeyRef: {name: birdfuse, key: STORE_SECRET_KEY}}
            - {name: MINIO_BROWSER, value: "off"}
            - {name: MINIO_UPDATE, value: "off"}
            - {name: MINIO_API_ODIRECT, value: "off"}
            - {name: MINIO_API_DELETE_CLEANUP_INTERVAL, value: 10s}
          ports: [{name: s3, containerPort: 9000}]
          volumeMounts: [{name: data, mountPath: /data}]
          readinessProbe:
            httpGet: {path: /minio/health/ready, port: s3}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /minio/health/live, port: s3}
            timeoutSeconds: 10
            failureThreshold: 12
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 4Gi}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 200Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: store
  labels: {role: store}
spec:
  selector: {role: store}
  ports: [{name: s3, port: 9000}]
