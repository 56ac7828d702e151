# Start it with deploy/up.sh, which writes the secrets into .env. docs/deployment.md lists the settings.
name: birdfuse

x-container: &container
  restart: unless-stopped
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # It rotates, which the default driver does not.

x-settings: &settings
  BIRDFUSE_REDIS_URL: redis://:${REDIS_PASSWORD:?run deploy/up.sh}@redis:6379/0
  BIRDFUSE_STORE_URL: http://store:9000
  BIRDFUSE_STORE_ACCESS_KEY: ${STORE_ACCESS_KEY:?run deploy/up.sh}
  BIRDFUSE_STORE_SECRET_KEY: ${STORE_SECRET_KEY:?run deploy/up.sh}
  BIRDFUSE_SOURCE_BUCKETS: ${SOURCE_BUCKETS:-}
  BIRDFUSE_JOB_SHARDS: ${JOB_SHARDS:-}
  BIRDFUSE_TOTAL_SHARDS: ${TOTAL_SHARDS:-}
  BIRDFUSE_MONITOR_HOST: 0.0.0.0
  BIRDFUSE_MONITOR_PORT: "9100"

x-timing: &timing
  interval: 15s
  timeout: 10s
  start_period: 5m
  start_interval: 2s

x-birdfuse: &birdfuse
  <<: *container
  build: {context: ., dockerfile: deploy/Dockerfile, target: worker}
  environment: *settings
  volumes: [/tmp] # On disk: a large job's tables pass through it.
  stop_grace_period: 10m # SIGTERM lets the running task finish.
  depends_on: &servers
    redis: {condition: service_healthy}
    store: {condition: service_healthy}
  healthcheck:
    <<: *timing
    test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:9100/healthz')"]

x-tensorflow: &tensorflow
  <<: *birdfuse
  build: {context: ., dockerfile: deploy/Dockerfile, target: fusion}
  depends_on:
    <<: *servers
    publish: {condition: service_completed_successfully}

services:
  redis:
    <<: *container
    image: redis:8.2.3-alpine
    user: redis
    command: [redis-server, --bind, 0.0.0.0, --port, "6379", --dir, /data, --appendonly, "yes", --save, "",
              --maxmemory-policy, noeviction, --requirepass, "${REDIS_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    volumes: ["redis:/data"]
    healthcheck:
      <<: *timing
      test: [CMD, redis-cli, -e, -p, "6379", ping]

  store:
    <<: *container
    image: ${STORE_IMAGE:-pgsty/silo:RELEASE.2026-11-12T00-00-00Z}
    command: [server, --address, "0.0.0.0:9000", --certs-dir, /tmp/certs, /data]
    environment:
      MINIO_ROOT_USER: ${STORE_ACCESS_KEY}
      MINIO_ROOT_PASSWORD: ${STORE_SECRET_KEY}
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
      MINIO_API_ODIRECT: "off" # A tensor is read soon after it is written, so let the page cache keep it.
      MINIO_API_DELETE_CLEANUP_INTERVAL: 10s # Deleted tensors would otherwise take up room for five minutes.
    volumes: ["store:/data", /tmp]
    healthcheck:
      <<: *timing
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:9000/minio/health/live"]

  api:
    <<: *birdfuse
    command: [serve, api, --host, 0.0.0.0, --port, "8000"]
    environment:
      <<: *settings
      BIRDFUSE_API_TOKENS: ${API_TOKEN:?run deploy/up.sh},${OTHER_API_TOKENS:-}
      BIRDFUSE_TOKEN: ${API_TOKEN} # For client commands run in this container.
    ports: ["${API_ADDRESS:-127.0.0.1:8000}:8000"]
    healthcheck:
      <<: *timing
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/readyz')"]

  publish:
    <<: *birdfuse
    restart: "no"
    command: [models, publish]
    environment:
      BIRDFUSE_URL: http://api:8000
      BIRDFUSE_TOKEN: ${API_TOKEN}
    depends_on:
      api: {condition: service_healthy}
    healthcheck: {disable: true}

  reconciler:
    <<: *birdfuse
    command: [serve, reconciler]

  segment:
    <<: *birdfuse
    command: [worker, segment]
    scale: ${SEGMENT_WORKERS:-1}

  stft:
    <<: *birdfuse
    command: [worker, spectrogram, stft]
    scale: ${SPECTROGRAM_WORKERS:-1}

  mel:
    <<: *birdfuse
    command: [worker, spectrogram, mel]
    scale: ${SPECTROGRAM_WORKERS:-1}

  chirplet:
    <<: *birdfuse
    command: [worker, spectrogram, chirplet]
    scale: ${SPECTROGRAM_WORKERS:-1}

  fusion:
    <<: *tensorflow
    command: [worker, fusion]
    scale: ${FUSION_WORKERS:-1}
    environment:
      <<: *settings
      BIRDFUSE_SERVING_ADDRESS: serving:8500

  sync:
    <<: *tensorflow
    command: [sync, /served, --watch]
    volumes: ["served:/served", /tmp]
    healthcheck:
      <<: *timing
      test: [CMD, test, -f, /served/models.config]

  serving:
    <<: *container
    image: tensorflow/serving:2.21.0
    user: "10001:10001"
    entrypoint: [tensorflow_model_server] # The image's own script would keep SIGTERM from it.
    command:
      - --port=8500
      - --rest_api_port=8501
      - --model_config_file=/served/models.config
      - --model_config_file_poll_wait_seconds=5
      - --enable_batching
      - --batching_parameters_file=/config/batching.config
      - --monitoring_config_file=/config/monitoring.config
    volumes: ["served:/served:ro", "./deploy/serving:/config:ro", /tmp]
    depends_on:
      sync: {condition: service_healthy}
    healthcheck:
      <<: *timing
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/8500"] # The image has no curl. The port opens once the models load.

  trainer:
    <<: *birdfuse
    profiles: [trainer]
    build: {context: ., dockerfile: deploy/Dockerfile, target: trainer}
    command: [trainer, --watch, --work, /trainer]
    volumes: ["trainer:/trainer", /tmp]

volumes:
  redis:
  store:
  served:
  trainer:
