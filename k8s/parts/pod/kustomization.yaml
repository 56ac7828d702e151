# What pods have in common. A kustomization that adds workloads lists this under `components`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: restricted.yaml
    target: {kind: Deployment|StatefulSet|Job}
  - path: birdfuse.yaml
    target: {labelSelector: "role in (api, reconciler, worker, trainer)", kind: Deployment|Job}
