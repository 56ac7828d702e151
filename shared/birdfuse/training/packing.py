"""Writes a fitted model's folder: its networks, its validation and its report."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from birdfuse.metrics import Outcomes
from birdfuse.models import Manifest, Model, OnnxRuntime
from birdfuse.models.bundle import ONNX_FILES, SAVED_MODEL_FOLDER, WEIGHTS_FILE
from birdfuse.models.history import FUSION, HISTORY_FILE, ChannelFigures, Curve, History
from birdfuse.results.report import REPORT_FILE, write_training_report
from birdfuse.training.export import export_onnx, export_saved_model, quantise
from birdfuse.training.feeds import Feed
from birdfuse.training.material import Material
from birdfuse.training.networks import Networks
from birdfuse.training.observer import Observer

CALIBRATION_BATCHES = 8
CALIBRATION_PIXELS = 2**18
MAX_INT8_ERROR = 0.15
"""An int8 network that strays further than this from float32 on any window is left out."""


def write_networks(folder: Path, networks: Networks, manifest: Manifest, feed: Feed, observer: Observer) -> Model:
    species = len(manifest.species)
    observer.progress("Exporting", 0, 3)
    networks.whole().save_weights(folder / WEIGHTS_FILE)
    export_saved_model(networks, species, folder / SAVED_MODEL_FOLDER)
    observer.progress("Exporting", 1, 3)
    export_onnx(networks, species, folder / ONNX_FILES["float32"])
    observer.progress("Exporting", 2, 3)
    rows = slice(max(1, CALIBRATION_PIXELS // max(c.shape[0] * c.shape[1] for c in manifest.channels)))
    samples = [feed.batch(epoch, 0).take(rows).inputs for epoch in range(2 * CALIBRATION_BATCHES)]
    quantise(folder / ONNX_FILES["float32"], folder / ONNX_FILES["int8"], samples[:CALIBRATION_BATCHES])
    model = Model.seal(folder, manifest)
    exact, quantised = OnnxRuntime(model, "float32"), OnnxRuntime(model, "int8")
    error = max(float(np.abs(exact.fuse(each) - quantised.fuse(each)).max()) for each in samples[CALIBRATION_BATCHES:])
    observer.progress("Exporting", 3, 3)
    if error <= MAX_INT8_ERROR:
        return Model.seal(folder, manifest.model_copy(update={"int8_error": round(error, 4)}))
    observer.note(f"In int8 a score moved by {error:.2f}, so this model will run in float32, which is slower.")
    (folder / ONNX_FILES["int8"]).unlink()
    return Model.seal(folder, manifest)


def write_validation(
    model: Model,
    networks: Networks,
    material: Material,
    curves: Sequence[Curve],
    outcomes: Mapping[str, Outcomes],
    windows: int,
) -> None:
    threshold = outcomes[FUSION].best_threshold(model.manifest.threshold)
    figures = {name: each.figures(threshold) for name, each in outcomes.items()}
    weights = networks.fusion_weights()
    history = History(
        curves=curves,
        channels=[
            ChannelFigures(name=name, map=each.map, cmap=each.cmap, fusion_weight=weights.get(name))
            for name, each in figures.items()
        ],
        confusion=outcomes[FUSION].confusion(threshold),
        grouping=material.grouping,
        training_recordings=len(material.training),
        training_windows=windows,
    )
    manifest = model.manifest.model_copy(update={"threshold": threshold, "validation": figures[FUSION]})
    (model.folder / HISTORY_FILE).write_text(history.model_dump_json(), "utf-8")
    write_training_report(model.folder / REPORT_FILE, manifest, history)
    Model.seal(model.folder, manifest)
