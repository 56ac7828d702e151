"""Writes fitted networks in the forms that serve them: ONNX in float32 and int8, and a SavedModel."""

import logging
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from birdfuse.atomic import staged
from birdfuse.models import Model
from birdfuse.models.bundle import SAVED_MODEL_FOLDER
from birdfuse.records import Images
from birdfuse.training.backend import keras
from birdfuse.training.networks import Networks, Tensor

Endpoint = tuple[Callable[[Mapping[str, Tensor]], dict[str, Tensor]], dict[str, Any]]
ONNX_OPSET = 17
STEM = re.compile(r"/(stem|row_bias)")


def export_onnx(networks: Networks, species: int, path: Path) -> None:
    import tensorflow as tf
    import tf2onnx

    function, specs = _endpoints(networks.folded(), species)["serving_default"]
    traced = tf.function(lambda *images: function(dict(zip(specs, images, strict=True))), autograph=False)
    logging.getLogger("tf2onnx").setLevel(logging.ERROR)
    tf2onnx.convert.from_function(traced, list(specs.values()), opset=ONNX_OPSET, output_path=str(path))


def quantise(source: Path, target: Path, samples: Iterable[Mapping[str, Images]]) -> None:
    """Write a copy whose convolutions run in int8, with ranges taken from `samples`."""
    import onnx
    from onnxruntime import quantization

    feed = iter(samples)

    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> Mapping[str, Images] | None:
            return next(feed, None)

    with tempfile.TemporaryDirectory() as scratch:
        prepared = Path(scratch, "prepared.onnx")
        quantization.quant_pre_process(source, prepared, skip_symbolic_shape=True)
        graph = onnx.load(prepared).graph
        ranks = {value.name: len(value.type.tensor_type.shape.dim) for value in graph.value_info}
        # The stem is quicker in float32: it has too few planes for the int8 kernels.
        in_blocks = [node.name for node in graph.node if ranks.get(node.output[0]) == 4 and not STEM.search(node.name)]
        quantization.quantize_static(
            prepared,
            target,
            Reader(),
            op_types_to_quantize=["Conv", "Add", "Relu", "GlobalAveragePool"],
            nodes_to_quantize=in_blocks,
            per_channel=True,
            # Processors without VNNI overflow on full 8-bit weights.
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
        )


def export_saved_model(networks: Networks, species: int, folder: Path) -> None:
    folded = networks.folded()
    archive = keras.export.ExportArchive()
    for network in (*folded.results.values(), folded.head):
        archive.track(network)
    for name, (function, specs) in _endpoints(folded, species).items():
        archive.add_endpoint(name, function, [specs])
    archive.write_out(str(folder), verbose=False)


def with_saved_model(model: Model, out: Path) -> Model:
    """Copy a model to `out`, adding a SavedModel if it has none. Its fingerprint stays the same."""
    with staged(out) as draft:
        for name in model.manifest.checksums:
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(model.folder / name, draft / name)
        if not (draft / SAVED_MODEL_FOLDER).exists():
            export_saved_model(Networks.load(model), len(model.manifest.species), draft / SAVED_MODEL_FOLDER)
        Model.seal(draft, model.manifest)
    return Model.load(out)


def _endpoints(networks: Networks, species: int) -> dict[str, Endpoint]:
    import tensorflow as tf

    feeders = {name: networks.feeder(name) for name in networks.sfims}
    images = {name: tf.TensorSpec(feeder.input_shape, tf.uint8, name) for name, feeder in feeders.items()}
    results = {name: tf.TensorSpec(feeder.output_shape, tf.float32, name) for name, feeder in feeders.items()}

    def sfim(inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        ((name, tensor),) = inputs.items()
        return {"result": feeders[name](tensor, training=False)}

    def head(inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return {"scores": networks.scores(networks.head(dict(inputs), training=False), species)}

    def whole(inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return head({name: sfim({name: tensor})["result"] for name, tensor in inputs.items()})

    alone: dict[str, Endpoint] = {f"sfim_{name}": (sfim, {name: spec}) for name, spec in images.items()}
    return {"serving_default": (whole, images), "head": (head, results), **alone}
