# Workers for the example plugin. For your own, copy this folder and replace each "pcen".
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../parts/worker]
nameSuffix: -pcen
labels: [{pairs: {queue: spectrogram.pcen}, includeSelectors: true}]
namespace: birdfuse
images: [{name: birdfuse-worker, newName: birdfuse-pcen}]
patches:
  - target: {kind: ScaledObject}
    patch: |
      - {op: add, path: /spec/triggers/0/metadata/listName, value: "birdfuse:queue:spectrogram.pcen"}
  - target: {kind: Deployment}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args, value: [worker, spectrogram, pcen]}
