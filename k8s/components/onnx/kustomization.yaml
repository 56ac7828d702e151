# No TensorFlow Serving: each fusion worker scores by itself, with ONNX Runtime.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - {name: settings, behavior: merge, literals: [BIRDFUSE_SERVING_ADDRESS=]}
patches:
  - target: {name: serving}
    patch: |
      {$patch: delete, apiVersion: v1, kind: Any, metadata: {name: any}}
  - target: {kind: Deployment, name: worker-fusion}
    patch: |
      - {op: replace, path: /spec/template/spec/containers/0/resources/requests, value: {cpu: 700m, memory: 256Mi}}
