apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
  labels: {role: api}
spec:
  replicas: 2
  selector:
    matchLabels: {role: api}
  template:
    metadata:
      labels: {role: api}
    spec:
      terminationGracePeriodSeconds: 40
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {role: api}
      containers:
        - name: main
          image: birdfuse-worker
          args: [serve, api, --host, 0.0.0.0, --port, "8000"]
          env:
            - name: BIRDFUSE_TOKEN # Also serves client commands run in this container.
              valueFrom: {secretKeyRef: {name: birdfuse, key: API_TOKEN}}
            - name: OTHER_API_TOKENS
              valueFrom: {secretKeyRef: {name: birdfuse, key: OTHER_API_TOKENS}}
            - name: BIRDFUSE_API_TOKENS
              value: $(BIRDFUSE_TOKEN),$(OTHER_API_TOKENS)
          ports: [{name: http, containerPort: 8000}]
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            preStop: {sleep: {seconds: 5}} # Until the Service has stopped sending it requests.
          resources:
            requests: {cpu: 250m, memory: 192Mi}
            limits: {memory: 1Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: api
  labels: {role: api}
spec:
  selector: {role: api}
  ports: [{name: http, port: 8000}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: api
  labels: {role: api}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {role: api}
