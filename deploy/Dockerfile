# Build from the repository's root: docker build --file deploy/Dockerfile --target worker .

FROM python:3.11.14-slim-bookworm AS base
# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --home-dir /tmp --no-create-home birdfuse \
    && install --directory --owner birdfuse --group birdfuse /served /trainer
ENV PATH=/opt/birdfuse/bin:$PATH PYTHONUNBUFFERED=1
WORKDIR /tmp
USER 10001:10001
ENTRYPOINT ["birdfuse"]

FROM base AS source
USER root
RUN pip install --no-cache-dir uv==0.14.0 && uv venv /opt/birdfuse
# Containers have read-only roots, so bytecode that is not compiled here is compiled at every start.
ENV VIRTUAL_ENV=/opt/birdfuse UV_CACHE_DIR=/cache UV_COMPILE_BYTECODE=1 UV_LINK_MODE=copy
WORKDIR /source
COPY README.md constraints.txt pyproject.toml ./
COPY shared shared
COPY services services

FROM source AS worker-packages
RUN --mount=type=cache,target=/cache uv pip install --constraint constraints.txt ".[service,parquet]"

FROM source AS fusion-packages
RUN --mount=type=cache,target=/cache uv pip install --constraint constraints.txt ".[service,parquet,serving,train]"

FROM source AS trainer-packages
RUN --mount=type=cache,target=/cache uv pip install --constraint constraints.txt ".[service,train]"

FROM trainer-packages AS trainer-gpu-packages
RUN --mount=type=cache,target=/cache uv pip install --constraint constraints.txt "tensorflow[and-cuda]"

FROM worker-packages AS plugin-packages
# Needs --build-context plugin-source=FOLDER.
COPY --from=plugin-source . plugin
RUN --mount=type=cache,target=/cache uv pip install --constraint constraints.txt ./plugin

# A worker with one more spectrogram plugin.
FROM base AS plugin
COPY --from=plugin-packages /opt/birdfuse /opt/birdfuse

FROM base AS trainer-gpu
COPY --from=trainer-gpu-packages /opt/birdfuse /opt/birdfuse

FROM base AS trainer
COPY --from=trainer-packages /opt/birdfuse /opt/birdfuse

# The fusion worker, and Serving's model sync.
FROM base AS fusion
COPY --from=fusion-packages /opt/birdfuse /opt/birdfuse

# The API, the reconciler, and the segment and spectrogram workers. It holds no TensorFlow.
FROM base AS worker
COPY --from=worker-packages /opt/birdfuse /opt/birdfuse
