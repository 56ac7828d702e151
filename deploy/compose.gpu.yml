# Serving and the trainer on an NVIDIA GPU, which they share.
x-gpu: &gpu
  environment:
    TF_FORCE_GPU_ALLOW_GROWTH: "true" # Otherwise the first to start takes all of its memory.
  deploy:
    resources:
      reservations:
        devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

services:
  serving:
    <<: *gpu
    image: tensorflow/serving:2.21.0-gpu
  trainer:
    <<: *gpu
    build: {target: trainer-gpu}
