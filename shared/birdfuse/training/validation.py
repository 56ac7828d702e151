"""Runs a new model, and each of its SFIMs alone, over whole recordings that it did not train on."""

from collections.abc import Sequence

import numpy as np

from birdfuse.labels.records import LabelledRecording
from birdfuse.metrics import Outcomes
from birdfuse.models import Model, OnnxRuntime
from birdfuse.models.history import FUSION
from birdfuse.pipeline import Evidence, FileResult, detect, draw, gather_evidence, plan_file, segment, shard_limit_s
from birdfuse.training.backend import keras
from birdfuse.training.fitting import predict
from birdfuse.training.networks import Networks
from birdfuse.training.observer import Observer


def validate(
    model: Model, networks: Networks, recordings: Sequence[LabelledRecording], observer: Observer
) -> dict[str, Outcomes]:
    """Return outcomes by plugin name, and under `FUSION` those of the runtime that `identify` will use."""
    recipe, names = model.manifest.recipe, [species.scientific_name for species in model.manifest.species]
    runtime, plugins, thresholds = OnnxRuntime(model), model.open_plugins(), [0.0] * len(names)
    inputs = networks.inputs()
    sfims = keras.Model(
        inputs, {name: networks.scores(networks.sfims[name](inputs[name]), len(names)) for name in inputs}
    )
    results: dict[str, list[FileResult]] = {name: [] for name in (*inputs, FUSION)}
    for done, recording in enumerate(recordings, 1):
        evidence: dict[str, list[Evidence]] = {name: [] for name in results}
        spans = plan_file("", recording.path, recipe, shard_limit_s(model.manifest))
        for span in spans:
            windows, reading = segment(span, recording.path, recipe)
            images = {plugin.name: draw(windows, plugin) for plugin in plugins}
            scores = {FUSION: runtime.fuse(images)}
            scores |= predict(sfims, images, 16) if len(windows) else dict.fromkeys(inputs, np.copy(scores[FUSION]))
            for name, table in scores.items():
                evidence[name].append(gather_evidence(reading, table, recipe, thresholds))
        for name, found in evidence.items():
            results[name].append(detect("", spans[0].info, found, recipe, thresholds))
        observer.progress("Validating", done, len(recordings))
    return {name: Outcomes.collect(names, recordings, found) for name, found in results.items()}
