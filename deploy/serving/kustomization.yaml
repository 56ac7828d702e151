# Compose mounts this folder, and Kubernetes gets the same files from here.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: serving
    files: [batching.config, monitoring.config]
