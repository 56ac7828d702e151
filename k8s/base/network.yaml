# Nothing enters a pod unless a policy below lets it in, and nothing but DNS leaves the namespace.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: default
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  egress:
    - to: [podSelector: {}]
    # To any address, since some clusters answer DNS on the node.
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: api
spec:
  podSelector:
    matchLabels: {role: api}
  ingress:
    - ports: [port: 8000]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: redis
spec:
  podSelector:
    matchLabels: {role: redis}
  ingress:
    - ports: [port: 6379]
      from:
        - podSelector:
            matchExpressions: [{key: role, operator: In, values: [api, reconciler, worker]}]
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: keda}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: store
spec:
  podSelector:
    matchLabels: {role: store}
  ingress:
    - ports: [port: 9000]
      from:
        - podSelector:
            matchExpressions: [{key: role, operator: In, values: [api, reconciler, worker, trainer, serving]}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: serving
spec:
  podSelector:
    matchLabels: {role: serving}
  ingress:
    # Serving has no authentication, and this port can also replace its models.
    - ports: [port: 8500]
      from:
        - podSelector:
            matchLabels: {queue: fusion}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: metrics
spec:
  podSelector: {}
  ingress:
    - ports: [port: 9100, port: 8501]
      from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
