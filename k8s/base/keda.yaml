# How KEDA, from its own namespace, reaches Redis.
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: redis
spec:
  configMapTargetRef:
    - {parameter: address, name: keda-redis, key: address}
    - {parameter: tls, name: keda-redis, key: tls}
  secretTargetRef:
    - {parameter: password, name: birdfuse, key: REDIS_PASSWORD}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: keda-redis
data:
  address: redis.birdfuse.svc:6379
  tls: disable
