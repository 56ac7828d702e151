"""The fuse stage: one tensor per channel in, a score per window and species out."""

from collections.abc import Mapping
from typing import Literal, Protocol

import numpy as np

from birdfuse.errors import ModelError
from birdfuse.models.bundle import ONNX_FILES, Model
from birdfuse.records import Floats, Images

Precision = Literal["int8", "float32"]
# Activations for about this many pixels stay in a core's cache.
BATCH_PIXELS = 2**15


class Runtime(Protocol):
    name: str
    """Recorded with the results."""

    def fuse(self, images: Mapping[str, Images]) -> Floats:
        """Turn each plugin's `[n, height, width, planes]` into `[n, species]` in [0, 1]; n may be 0."""


class OnnxRuntime:
    """Scores on one core. A model that has no int8 network runs in float32."""

    def __init__(self, model: Model, precision: Precision = "int8") -> None:
        import onnxruntime

        if ONNX_FILES[precision] not in model.manifest.checksums:
            precision = "float32"
        self.name = f"onnx-{precision}"
        self._species = len(model.manifest.species)
        self._batch = max(1, BATCH_PIXELS // max(c.shape[0] * c.shape[1] for c in model.manifest.channels))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        path = model.folder / ONNX_FILES[precision]
        try:
            # Given bytes, ONNX Runtime has no folder in which to follow a network's links to outside data.
            self._session = onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])
        except Exception as error:  # Its errors share no base class.
            raise ModelError(f"{path}: ONNX Runtime cannot load it: {error}") from error
        shapes = {tensor.name: tuple(tensor.shape[1:]) for tensor in self._session.get_inputs()}
        listed = {channel.plugin: channel.shape for channel in model.manifest.channels}
        if (shapes, self._session.get_outputs()[0].shape[-1]) != (listed, self._species):
            raise ModelError(f"{path}: the manifest lists other channels or species than this network has")

    def fuse(self, images: Mapping[str, Images]) -> Floats:
        scores = np.empty((len(next(iter(images.values()))), self._species), np.float32)
        for first in range(0, len(scores), self._batch):
            rows = slice(first, first + self._batch)
            scores[rows] = self._session.run(None, {name: tensor[rows] for name, tensor in images.items()})[0]
        return scores
