# No TensorFlow Serving: each fusion worker scores by itself, with ONNX Runtime.
services:
  fusion:
    environment:
      BIRDFUSE_SERVING_ADDRESS: ""
  serving: !reset null
  sync: !reset null
