apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [api.yaml, reconciler.yaml, redis.yaml, store.yaml, serving.yaml, publish.yaml, trainer.yaml]
components: [../../parts/pod]
replacements:
  - source: {kind: Job, name: trainer, fieldPath: spec}
    targets:
      - select: {kind: CronJob, name: trainer}
        fieldPaths: [spec.jobTemplate.spec]
