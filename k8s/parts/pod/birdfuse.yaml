apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    metadata:
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9100"}
    spec:
      containers:
        - name: main
          envFrom: [configMapRef: {name: settings}]
          env:
            - name: BIRDFUSE_REDIS_URL
              valueFrom: {secretKeyRef: {name: birdfuse, key: REDIS_URL}}
            - name: BIRDFUSE_STORE_ACCESS_KEY
              valueFrom: {secretKeyRef: {name: birdfuse, key: STORE_ACCESS_KEY}}
            - name: BIRDFUSE_STORE_SECRET_KEY
              valueFrom: {secretKeyRef: {name: birdfuse, key: STORE_SECRET_KEY}}
          ports: [{name: metrics, containerPort: 9100}]
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
