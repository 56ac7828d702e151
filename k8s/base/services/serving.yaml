apiVersion: apps/v1
kind: Deployment
metadata:
  name: serving
  labels: {role: serving}
spec:
  selector:
    matchLabels: {role: serving}
  template:
    metadata:
      labels: {role: serving}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8501"}
    spec:
      # Serving has no SIGTERM handler, so it answers what it has been sent until this ends.
      terminationGracePeriodSeconds: 30
      initContainers:
        # Serving cannot read the object store. This sidecar fills its folder, and Serving starts after the first pass.
        - name: sync
          image: birdfuse-fusion
          restartPolicy: Always
          args: [sync, /served, --watch]
          envFrom: [configMapRef: {name: settings}]
          env:
            - name: BIRDFUSE_REDIS_URL
              valueFrom: {secretKeyRef: {name: birdfuse, key: REDIS_URL}}
            - name: BIRDFUSE_STORE_ACCESS_KEY
              valueFrom: {secretKeyRef: {name: birdfuse, key: STORE_ACCESS_KEY}}
            - name: BIRDFUSE_STORE_SECRET_KEY
              valueFrom: {secretKeyRef: {name: birdfuse, key: STORE_SECRET_KEY}}
          volumeMounts: [{name: served, mountPath: /served}, {name: tmp, mountPath: /tmp}]
          startupProbe:
            exec: {command: [test, -f, /served/models.config]}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 900
          livenessProbe:
            httpGet: {path: /healthz, port: 9100}
            timeoutSeconds: 10
            failureThreshold: 12
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 3Gi}
      containers:
        - name: main
          image: tensorflow/serving:2.21.0
          command: [tensorflow_model_server]
          args:
            - --port=8500
            - --rest_api_port=8501
            - --model_config_file=/served/models.config
            - --model_config_file_poll_wait_seconds=5
            - --enable_batching
            - --batching_parameters_file=/config/batching.config
            - --monitoring_config_file=/config/monitoring.config
            - --enable_grpc_healthcheck_service
            # Clients look the name up again when a connection ends, which is how they find new replicas.
            - --grpc_channel_arguments=grpc.max_connection_age_ms=30000
            # It would otherwise size its pools by the node's cores.
            - --tensorflow_intra_op_parallelism=2
            - --tensorflow_inter_op_parallelism=2
          ports: [{name: grpc, containerPort: 8500}, {name: metrics, containerPort: 8501}]
          volumeMounts:
            - {name: served, mountPath: /served, readOnly: true}
            - {name: config, mountPath: /config, readOnly: true}
          # The ports open only once every model has loaded.
          startupProbe:
            grpc: {port: 8500}
            periodSeconds: 2
            failureThreshold: 300
          readinessProbe:
            grpc: {port: 8500}
            timeoutSeconds: 5
          livenessProbe:
            tcpSocket: {port: grpc}
            failureThreshold: 6
          lifecycle:
            preStop: {sleep: {seconds: 10}}
          resources:
            requests: {cpu: "2", memory: 1Gi}
            limits: {memory: 4Gi}
      volumes:
        - {name: served, emptyDir: {}}
        - {name: config, configMap: {name: serving}}
---
apiVersion: v1
kind: Service
metadata:
  name: serving
  labels: {role: serving}
spec:
  clusterIP: None # A cluster IP would pin each gRPC client to one pod.
  selector: {role: serving}
  ports: [{name: grpc, port: 8500}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: serving
  labels: {role: serving}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {role: serving}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: serving
  labels: {role: serving}
spec:
  scaleTargetRef: {name: serving}
  minReplicaCount: 1
  maxReplicaCount: 8
  triggers:
    # One replica for every two fusion workers.
    - type: redis
      metadata: {listName: "birdfuse:queue:fusion", listLength: "4"}
      authenticationRef: {name: redis}
