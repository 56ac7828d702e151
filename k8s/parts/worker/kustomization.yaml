# One queue's workers. Each use gives a name suffix, a `queue` label, the arguments and KEDA's key.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [worker.yaml]
components: [../pod]
configurations: [references.yaml]
