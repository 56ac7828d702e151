apiVersion: apps/v1
kind: Deployment
metadata:
  name: reconciler
  labels: {role: reconciler}
spec:
  replicas: 1
  selector:
    matchLabels: {role: reconciler}
  template:
    metadata:
      labels: {role: reconciler}
    spec:
      containers:
        - name: main
          image: birdfuse-worker
          args: [serve, reconciler]
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 512Mi}
