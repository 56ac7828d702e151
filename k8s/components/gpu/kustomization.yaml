# Serving and the trainer each take one NVIDIA GPU.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
images:
  - {name: tensorflow/serving, newTag: 2.21.0-gpu}
  - {name: birdfuse-trainer, newName: birdfuse-trainer-gpu}
patches:
  - path: gpu.yaml
    target: {kind: Deployment|Job, name: serving|trainer}
  # A rollout that adds a pod first would wait for a spare GPU.
  - target: {kind: Deployment, name: serving}
    patch: |
      - {op: add, path: /spec/strategy, value: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}}
  # One GPU serves many fusion workers.
  - target: {kind: ScaledObject, name: serving}
    patch: |
      - {op: replace, path: /spec/maxReplicaCount, value: 2}
      - {op: replace, path: /spec/triggers/0/metadata/listLength, value: "64"}
  # Each start claims a GPU node, even when no run is queued.
  - target: {kind: CronJob, name: trainer}
    patch: |
      - {op: replace, path: /spec/schedule, value: "0 2 * * *"}
replacements:
  - source: {kind: Job, name: trainer, fieldPath: spec}
    targets:
      - select: {kind: CronJob, name: trainer}
        fieldPaths: [spec.jobTemplate.spec]
