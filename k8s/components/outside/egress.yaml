apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: outside
  namespace: birdfuse
spec:
  podSelector:
    matchExpressions: [{key: role, operator: In, values: [api, reconciler, worker, trainer, serving]}]
  policyTypes: [Egress]
  egress:
    # To any address, since S3's change. Add `to` with an ipBlock if yours are fixed.
    - ports: [port: 443, port: 6379]
