# Your cluster. Name your images, and uncomment what you need.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
  # - ../../plugins/pcen
components:
  # - ../../components/outside
  # - ../../components/gpu
  # - ../../components/onnx
images:
  - {name: birdfuse-worker, newName: registry.example.invalid/birdfuse-worker, newTag: 0.1.0}
  - {name: birdfuse-fusion, newName: registry.example.invalid/birdfuse-fusion, newTag: 0.1.0}
  - {name: birdfuse-trainer, newName: registry.example.invalid/birdfuse-trainer, newTag: 0.1.0}
  - {name: birdfuse-trainer-gpu, newName: registry.example.invalid/birdfuse-trainer-gpu, newTag: 0.1.0}
  - {name: birdfuse-pcen, newName: registry.example.invalid/birdfuse-pcen, newTag: 0.1.0}
