# Carries out the queued training runs, then exits.
apiVersion: batch/v1
kind: Job
metadata:
  name: trainer
  labels: {role: trainer}
spec:
  ttlSecondsAfterFinished: 600
  template:
    metadata:
      labels: {role: trainer}
      annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: "false"}
    spec:
      restartPolicy: OnFailure # The same pod, so that the run resumes from its checkpoints.
      containers:
        - name: main
          image: birdfuse-trainer
          args: [trainer, --work, /tmp/trainer]
          resources:
            requests: {cpu: "2", memory: 3Gi}
            limits: {memory: 16Gi}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: trainer
spec:
  schedule: "*/10 * * * *"
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 300
  jobTemplate:
    spec: {} # kustomization.yaml copies the Job's here.
