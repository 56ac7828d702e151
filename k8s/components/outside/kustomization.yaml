# Redis and the object store run elsewhere. Put your addresses here and in egress.yaml, and your keys in the Secret.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [egress.yaml]
configMapGenerator:
  - name: settings
    behavior: merge
    literals:
      - BIRDFUSE_STORE_URL=https://s3.example.invalid
      - BIRDFUSE_STORE_REGION=us-east-1
      - BIRDFUSE_BUCKET=birdfuse
      - BIRDFUSE_SOURCE_BUCKETS=recordings
patches:
  - target: {kind: ConfigMap, name: keda-redis}
    patch: |
      - {op: replace, path: /data, value: {address: "redis.example.invalid:6379", tls: enable}}
  - target: {kind: StatefulSet|Service|NetworkPolicy, name: redis|store}
    patch: |
      {$patch: delete, apiVersion: v1, kind: Any, metadata: {name: any}}
