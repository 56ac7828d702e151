apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../../parts/worker]
nameSuffix: -fusion
labels: [{pairs: {queue: fusion}, includeSelectors: true}]
images: [{name: birdfuse-worker, newName: birdfuse-fusion}]
patches:
  - target: {kind: ScaledObject}
    patch: |
      - {op: add, path: /spec/triggers/0/metadata/listName, value: "birdfuse:queue:fusion"}
      - {op: replace, path: /spec/maxReplicaCount, value: 16}
  - target: {kind: Deployment}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args, value: [worker, fusion]}
      # It mostly waits for Serving, whose client brings TensorFlow into memory.
      - op: replace
        path: /spec/template/spec/containers/0/resources
        value: {requests: {cpu: 100m, memory: 1Gi}, limits: {memory: 3Gi}}
