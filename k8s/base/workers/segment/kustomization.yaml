apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../../parts/worker]
nameSuffix: -segment
labels: [{pairs: {queue: segment}, includeSelectors: true}]
patches:
  - target: {kind: ScaledObject}
    patch: |
      - {op: add, path: /spec/triggers/0/metadata/listName, value: "birdfuse:queue:segment"}
      - {op: replace, path: /spec/maxReplicaCount, value: 16}
  - target: {kind: Deployment}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args, value: [worker, segment]}
      - {op: replace, path: /spec/template/spec/containers/0/resources/requests/memory, value: 256Mi}
