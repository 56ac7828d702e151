# A worker for the example plugin. For your own, copy this file and replace each "pcen".
services:
  pcen:
    extends: {file: docker-compose.yml, service: stft}
    build:
      target: plugin
      additional_contexts: {plugin-source: examples/birdfuse-pcen}
    command: [worker, spectrogram, pcen]
