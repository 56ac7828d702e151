"""Turns a published version into a folder that Serving is known to load. Importing this imports TensorFlow."""

import base64
import shutil
import tempfile
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog, PredictLog

from birdfuse.errors import ModelError
from birdfuse.models import Manifest, Model, OnnxRuntime
from birdfuse.models.bundle import SAVED_MODEL_FOLDER
from birdfuse.records import Images
from birdfuse_services.fusion.serving import OUTPUT, SIGNATURE, batch_windows, predict_request
from birdfuse_services.jobs.model_records import ModelVersion
from birdfuse_services.jobs.registry import Registry

WARMUP_FILE = "assets.extra/tf_serving_warmup_requests"
TOLERANCE = 0.001


def build_servable(registry: Registry, version: ModelVersion, out: Path) -> None:
    """A version that fails to load keeps every new replica from starting, so each is tried here first."""
    tf.get_logger().setLevel("ERROR")
    with tempfile.TemporaryDirectory() as scratch:
        model = registry.fetch(version, Path(scratch))
        if not (model.folder / SAVED_MODEL_FOLDER).is_dir():
            from birdfuse.training.export import with_saved_model

            model = with_saved_model(model, Path(scratch) / "exported")
        _check_against_onnx(model, version)
        shutil.copytree(model.folder / SAVED_MODEL_FOLDER, out)
    (out / WARMUP_FILE).parent.mkdir(exist_ok=True)
    with tf.io.TFRecordWriter(str(out / WARMUP_FILE)) as writer:
        for windows in (1, batch_windows(model.manifest)):
            request = predict_request(version, _probe_images(model.manifest, windows))
            writer.write(PredictionLog(predict_log=PredictLog(request=request)).SerializeToString())


def _check_against_onnx(model: Model, version: ModelVersion) -> None:
    images = _probe_images(model.manifest, 2)
    expected = OnnxRuntime(model, "float32").fuse(images)
    try:
        # Serving uses a session, which can fail on a SavedModel that eager TensorFlow loads.
        with tf.compat.v1.Session(graph=tf.Graph()) as session:
            graph = tf.compat.v1.saved_model.load(session, ["serve"], str(model.folder / SAVED_MODEL_FOLDER))
            signature = graph.signature_def[SIGNATURE]
            feeds = {signature.inputs[name].name: tensor for name, tensor in images.items()}
            scores = session.run(signature.outputs[OUTPUT].name, feeds)
    except Exception as error:  # TensorFlow's errors share no base class.
        raise ModelError(f"{version}: its SavedModel does not run: {error}") from error
    if scores.shape != expected.shape or not np.allclose(scores, expected, rtol=0, atol=TOLERANCE):
        raise ModelError(f"{version}: its SavedModel and its ONNX network give different scores")


def _probe_images(manifest: Manifest, windows: int) -> Mapping[str, Images]:
    """Images made from those that the manifest holds, so that no plugin need be installed."""
    images = {}
    for channel in manifest.channels:
        probe = np.frombuffer(zlib.decompress(base64.b64decode(channel.probe)), np.uint8).reshape(channel.shape)
        images[channel.plugin] = np.stack([np.roll(probe, 7 * shift, axis=0) for shift in range(windows)])
    return images
