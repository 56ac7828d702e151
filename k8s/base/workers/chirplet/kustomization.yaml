apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../../parts/worker]
nameSuffix: -chirplet
labels: [{pairs: {queue: spectrogram.chirplet}, includeSelectors: true}]
patches:
  - target: {kind: ScaledObject}
    patch: |
      - {op: add, path: /spec/triggers/0/metadata/listName, value: "birdfuse:queue:spectrogram.chirplet"}
  - target: {kind: Deployment}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args, value: [worker, spectrogram, chirplet]}
