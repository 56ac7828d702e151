apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
  labels: {role: worker}
spec:
  selector:
    matchLabels: {role: worker}
  template:
    metadata:
      labels: {role: worker}
    spec:
      # SIGTERM lets the running task finish, which mostly takes a second. This outlasts BIRDFUSE_TASK_LIMIT_S.
      terminationGracePeriodSeconds: 3660
      containers:
        - name: main
          image: birdfuse-worker
          resources:
            requests: {cpu: 700m, memory: 192Mi}
            limits: {memory: 1Gi}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: worker
spec:
  scaleTargetRef: {name: worker}
  minReplicaCount: 0
  maxReplicaCount: 8
  pollingInterval: 5
  cooldownPeriod: 300
  triggers:
    # The key counts running tasks as well as waiting ones, so it is zero only when no worker is busy.
    - type: redis
      metadata: {listLength: "2"}
      authenticationRef: {name: redis}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: worker
spec:
  maxUnavailable: 50%
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {role: worker}
