apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: birdfuse
resources:
  - services
  - workers/segment
  - workers/stft
  - workers/mel
  - workers/chirplet
  - workers/fusion
  - namespace.yaml
  - network.yaml
  - keda.yaml
  - ../../deploy/serving
configMapGenerator:
  - name: settings
    literals:
      - BIRDFUSE_STORE_URL=http://store:9000
      - BIRDFUSE_SERVING_ADDRESS=dns:///serving:8500
      # Shards in flight are all that KEDA sees, so these cap the replicas too. One job gets 3/4 of the total.
      - BIRDFUSE_JOB_SHARDS=192
      - BIRDFUSE_TOTAL_SHARDS=256
      - BIRDFUSE_MONITOR_HOST=0.0.0.0
      - BIRDFUSE_MONITOR_PORT=9100
