"""Runs the fitted networks, fused and each alone, over whole recordings that they have not learned."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from birdfuse.labels.records import LabelledRecording
from birdfuse.metrics import Outcomes
from birdfuse.models import Manifest
from birdfuse.models.history import FUSION
from birdfuse.pipeline import Evidence, FileResult, detect, draw, gather_evidence, plan_file, segment, shard_limit_s
from birdfuse.spectrograms import Spectrogram
from birdfuse.training.backend import keras
from birdfuse.training.fitting import predict
from birdfuse.training.networks import Networks
from birdfuse.training.observer import Observer

BATCH_WINDOWS = 16


def validate(
    manifest: Manifest,
    networks: Networks,
    plugins: Sequence[Spectrogram[Any]],
    recordings: Sequence[LabelledRecording],
    observer: Observer,
) -> dict[str, Outcomes]:
    """Return outcomes by plugin name, and those of the whole model under `FUSION`."""
    recipe, names = manifest.recipe, [species.scientific_name for species in manifest.species]
    whole, thresholds = networks.whole(), [0.0] * len(names)
    fused, alone = whole.output
    logits = {**alone, FUSION: fused}
    scorer = keras.Model(whole.input, {name: networks.scores(each, len(names)) for name, each in logits.items()})
    silence = dict.fromkeys(logits, np.empty((0, len(names)), np.float32))
    results: dict[str, list[FileResult]] = {name: [] for name in logits}
    for done, recording in enumerate(recordings, 1):
        evidence: dict[str, list[Evidence]] = {name: [] for name in results}
        spans = plan_file("", recording.path, recipe, shard_limit_s(manifest))
        for span in spans:
            windows, reading = segment(span, recording.path, recipe)
            images = {plugin.name: draw(windows, plugin) for plugin in plugins}
            for name, scores in (predict(scorer, images, BATCH_WINDOWS) if len(windows) else silence).items():
                evidence[name].append(gather_evidence(reading, scores, recipe, thresholds))
        for name, found in evidence.items():
            results[name].append(detect("", spans[0].info, found, recipe, thresholds))
        observer.progress("Validating", done, len(recordings))
    return {name: Outcomes.collect(names, recordings, found) for name, found in results.items()}
