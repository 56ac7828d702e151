"""TensorFlow Serving as a runtime. Importing this imports TensorFlow."""

import math
import random
import time
from collections.abc import Mapping

import grpc
import numpy as np
import tensorflow as tf
from tensorflow_serving.apis.predict_pb2 import PredictRequest, PredictResponse
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from birdfuse.errors import ModelError
from birdfuse.models import Manifest
from birdfuse.records import Floats, Images
from birdfuse_services.jobs.errors import OutageError
from birdfuse_services.jobs.model_records import ModelVersion

SIGNATURE = "serving_default"
OUTPUT = "scores"
# Serving refuses a request above its max_batch_size, so that must be at least this.
MAX_BATCH_WINDOWS = 128
# Large images go in smaller batches, so that a request's memory and time stay about the same.
MAX_BATCH_PIXELS = 2**19
DEADLINE_S = 60
PASSING_FAULTS = {
    grpc.StatusCode.UNAVAILABLE: "cannot be reached, or is overloaded",
    grpc.StatusCode.CANCELLED: "is stopping",
    grpc.StatusCode.DEADLINE_EXCEEDED: "does not answer in time",
    grpc.StatusCode.RESOURCE_EXHAUSTED: "is overloaded",
    grpc.StatusCode.NOT_FOUND: "has not loaded the model; `birdfuse sync` must be running",
}
CHANNEL_OPTIONS = (
    ("grpc.max_receive_message_length", -1),
    # With a headless Service, this spreads requests over every replica.
    ("grpc.lb_policy_name", "round_robin"),
    ("grpc.max_reconnect_backoff_ms", 2000),
    ("grpc.dns_min_time_between_resolutions_ms", 5000),
    ("grpc.enable_http_proxy", 0),
)


class ServingRuntime:
    """Scores with one version of one model. Make it after any fork: a gRPC channel does not survive one.

    `fuse` raises `OutageError` once a passing fault has lasted for `patience_s`, and `ModelError` for other faults.
    """

    name = "tensorflow-serving"

    def __init__(self, address: str, model: ModelVersion, manifest: Manifest, patience_s: float = 5) -> None:
        self._model, self._patience_s = model, patience_s
        self._species, self._batch = len(manifest.species), batch_windows(manifest)
        self._give_up_at = math.inf
        self._channel = grpc.insecure_channel(address, CHANNEL_OPTIONS)
        self._stub = PredictionServiceStub(self._channel)

    def fuse(self, images: Mapping[str, Images]) -> Floats:
        scores = np.empty((len(next(iter(images.values()))), self._species), np.float32)
        for first in range(0, len(scores), self._batch):
            rows = slice(first, first + self._batch)
            request = predict_request(self._model, {name: tensor[rows] for name, tensor in images.items()})
            answer = tf.make_ndarray(self._predict(request).outputs[OUTPUT])
            if answer.shape != scores[rows].shape:
                raise ModelError(f"TensorFlow Serving's {self._model} gave {answer.shape}, not {scores[rows].shape}")
            scores[rows] = answer
        return scores

    def _predict(self, request: PredictRequest) -> PredictResponse:
        pause_s = 0.05
        while True:
            try:
                response = self._stub.Predict(request, timeout=DEADLINE_S)
                self._give_up_at = math.inf
                return response
            except grpc.RpcError as error:
                if error.code() not in PASSING_FAULTS:
                    cause = f"{error.code().name}: {error.details()}"
                    raise ModelError(f"TensorFlow Serving refused a request for {self._model}: {cause}") from error
                # The fault's age carries over to later calls, so that one job's shards do not each hold the worker up.
                self._give_up_at = min(self._give_up_at, time.monotonic() + self._patience_s)
                if time.monotonic() >= self._give_up_at:
                    raise OutageError(f"TensorFlow Serving {PASSING_FAULTS[error.code()]} ({self._model})") from error
            time.sleep(pause_s * random.uniform(0.5, 1))
            pause_s = min(2 * pause_s, 1)


def batch_windows(manifest: Manifest) -> int:
    pixels = max(channel.shape[0] * channel.shape[1] for channel in manifest.channels)
    return max(1, min(MAX_BATCH_WINDOWS, MAX_BATCH_PIXELS // pixels))


def predict_request(model: ModelVersion, images: Mapping[str, Images]) -> PredictRequest:
    request = PredictRequest(output_filter=[OUTPUT])
    request.model_spec.name, request.model_spec.signature_name = model.name, SIGNATURE
    request.model_spec.version.value = model.version
    for name, tensor in images.items():
        request.inputs[name].CopyFrom(tf.make_tensor_proto(tensor))
    return request
