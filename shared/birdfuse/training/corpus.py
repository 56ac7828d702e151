"""All the clips of a training run. The sound stays on disk, so the data may be larger than memory."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from birdfuse.atomic import staged
from birdfuse.errors import DataError
from birdfuse.labels.records import LabelledRecording
from birdfuse.recipes import Recipe
from birdfuse.records import Floats, Integers, Windows
from birdfuse.training.harvest import clip_samples, harvest
from birdfuse.training.observer import Observer
from birdfuse.training.targets import Classes, Targets

READERS = 4


@dataclass(frozen=True)
class Corpus:
    classes: Classes
    sound: Windows
    targets: Targets
    weights: Floats
    recordings: Integers
    """For each clip, an index into the recordings that were harvested."""
    timed: NDArray[np.bool_]
    """For each clip, whether its recording is labelled by timed events."""

    @classmethod
    def build(
        cls, folder: Path, recordings: Sequence[LabelledRecording], classes: Classes, recipe: Recipe, observer: Observer
    ) -> "Corpus":
        """Harvest into `folder`, unless an earlier run finished doing so."""
        if not folder.exists():
            with staged(folder) as draft:
                draft.mkdir()
                _write(draft, recordings, classes, recipe, observer)
        with np.load(folder / "labels.npz") as labels:
            shape = len(labels["weights"]), clip_samples(recipe)
            sound = np.asarray(np.memmap(folder / "sound.int16", np.int16, "r", shape=shape))
            timed = np.array([bool(recording.events) for recording in recordings])[labels["recordings"]]
            return cls(classes, sound, labels["targets"], labels["weights"], labels["recordings"], timed)

    def rows_of(self, recordings: Sequence[int]) -> Integers:
        return np.flatnonzero(np.isin(self.recordings, recordings))

    def windows(self, rows: Integers, window_samples: int) -> Floats:
        """Return these clips' windows as they were recorded."""
        first = (self.sound.shape[1] - window_samples) // 2
        return self.sound[rows, first : first + window_samples].astype(np.float32)


def _write(
    folder: Path, recordings: Sequence[LabelledRecording], classes: Classes, recipe: Recipe, observer: Observer
) -> None:
    targets, weights = [], []
    with (folder / "sound.int16").open("wb") as file, ThreadPoolExecutor(READERS) as pool:
        # A few at a time: finished recordings wait in memory for their turn to be written.
        for first in range(0, len(recordings), 4 * READERS):
            indices = range(first, min(first + 4 * READERS, len(recordings)))
            for clips, trust in pool.map(lambda index: harvest(recordings[index], classes, recipe, index), indices):
                file.write(clips.sound.tobytes())
                targets.append(clips.targets)
                weights.append(trust)
                observer.progress("Reading recordings", len(weights), len(recordings))
    if not any(map(len, weights)):
        raise DataError("the recordings hold no sound to learn from")
    owners = np.repeat(np.arange(len(weights)), list(map(len, weights)))
    open_ended = np.array([not (each.exhaustive or each.background_species) for each in recordings])
    np.savez(
        folder / "labels.npz",
        targets=classes.tell_apart(np.concatenate(targets), open_ended[owners]),
        weights=np.concatenate(weights),
        recordings=owners,
    )
