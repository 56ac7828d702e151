# Publishes the starter model, and fails until the API is up. Doing it again changes nothing.
apiVersion: batch/v1
kind: Job
metadata:
  name: publish
spec:
  backoffLimit: 20
  ttlSecondsAfterFinished: 600
  template:
    metadata:
      labels: {role: publish}
    spec:
      restartPolicy: OnFailure
      containers:
        - name: main
          image: birdfuse-worker
          args: [models, publish]
          env:
            - {name: BIRDFUSE_URL, value: "http://api:8000"}
            - name: BIRDFUSE_TOKEN
              valueFrom: {secretKeyRef: {name: birdfuse, key: API_TOKEN}}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 512Mi}
