"""Cuts one labelled recording into clips to train on, with the segmenter that `identify` uses."""

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from birdfuse.audio import BLOCK_S, AudioInfo, probe
from birdfuse.errors import AudioError
from birdfuse.labels.records import LabelledRecording
from birdfuse.pipeline.passages import read_passages, survey_peak_energy
from birdfuse.recipes import Recipe
from birdfuse.records import Floats, Integers, Windows
from birdfuse.segmentation import NoiseFloorSegmenter, Passage, Picks, to_windows
from birdfuse.training.targets import PRESENT, UNKNOWN, Classes, Targets, label_windows

MAX_CLIPS = 6000
"""From one recording; a longer one gives a random sample."""
QUIET_CLIPS_PER_BLOCK = 3
# The bird that a file is named for is usually its loudest: a window this far under the loudest counts half.
HALF_WEIGHT_DB = 14
LEAST_WEIGHT = 0.03
CLEAR_DB = 10
"""Above the noise floor. Steady noise never peaks this high."""
LONG_EVENT_S = 1.5


class Clips(NamedTuple):
    sound: Windows
    """`[n, clip_samples]`, with the window in the middle."""
    targets: Targets
    strengths_db: Floats
    """Above the segmenter's threshold; 0 for a window that it did not pick."""

    def take(self, rows: Integers) -> "Clips":
        return Clips(self.sound[rows], self.targets[rows], self.strengths_db[rows])


def clip_samples(recipe: Recipe) -> int:
    """A window, and room to shift it and change its speed."""
    if recipe.augmentation is None:
        return recipe.window_samples
    spare_s = recipe.augmentation.jitter_s + recipe.window_s * (recipe.augmentation.speed_change + 0.02) / 2
    return recipe.window_samples + 2 * round(spare_s * recipe.rate_hz)


def harvest(recording: LabelledRecording, classes: Classes, recipe: Recipe, seed: int) -> tuple[Clips, Floats]:
    """Return a recording's clips, and how far each one's label can be trusted, from 0 to 1."""
    info = probe(recording.path, recording.path.name)
    peak_energy = survey_peak_energy(recording.path, info, recipe)
    rng = np.random.default_rng(seed)
    parts = [
        Clips(np.empty((0, clip_samples(recipe)), np.int16), np.empty((0, len(classes)), np.int8), np.empty(0, "f"))
    ]
    keep_share = min(1, MAX_CLIPS * recipe.window_s / max(info.duration_s, recipe.window_s))
    only_timed = not (recording.exhaustive or recording.species or recording.absent_species)
    for first_block, stop_block in _labelled_blocks(recording, info) if only_timed else [(0, None)]:
        with contextlib.suppress(AudioError):  # A file that breaks off is used as far as it goes.
            for passage in read_passages(recording.path, info, recipe, first_block, stop_block):
                clips = _harvest_passage(passage, peak_energy, recording, classes, recipe, rng)
                # Timed labels cost the user work, so every one is kept.
                timed = (clips.targets[:, classes.birds] == PRESENT).any(axis=1) & bool(recording.events)
                parts.append(clips.take(np.flatnonzero(timed | only_timed | (rng.random(len(timed)) < keep_share))))
    clips = Clips(*map(np.concatenate, zip(*parts, strict=True)))
    weights = np.ones(len(clips.sound), np.float32)
    named = (clips.targets[:, classes.find(recording.species)] == PRESENT).any(axis=1)
    if recording.species and not recording.events and not named.any():
        weights[:] = 0  # What seemed quiet may be a song that never pauses, so it must not be taught as background.
    if named.any() and not recording.events and recipe.fitting.sampling == "balanced":
        shortfall_db = np.percentile(clips.strengths_db[named], 95) - clips.strengths_db[named]
        weights[named] = 1 / (1 + np.exp((shortfall_db - HALF_WEIGHT_DB) / 3))
    trusted = np.flatnonzero(weights >= LEAST_WEIGHT)
    return clips.take(trusted), weights[trusted]


def _labelled_blocks(recording: LabelledRecording, info: AudioInfo) -> Sequence[tuple[int, int | None]]:
    """Return the runs of blocks that hold events, so that one verdict does not cost an hour's decoding."""
    if not (step := info.split_blocks):
        return [(0, None)]
    runs = {
        run
        for event in recording.events
        for run in range(
            int(event.start_s / BLOCK_S / step), int(min(event.end_s, info.duration_s) / BLOCK_S / step) + 1
        )
    }
    return [(run * step, (run + 1) * step) for run in sorted(runs) if run * step * BLOCK_S < info.duration_s]


def _harvest_passage(
    passage: Passage,
    peak_energy: float,
    recording: LabelledRecording,
    classes: Classes,
    recipe: Recipe,
    rng: np.random.Generator,
) -> Clips:
    size = recipe.window_samples
    picks = _without_doubtful(recipe.segmenter.pick(passage, size, peak_energy), recording, recipe)
    extras = [missed := _missed_events(passage, picks.starts, recording, size)]
    if recipe.fitting.loss == "sigmoid":
        grid = passage.inside(np.arange(passage.start, passage.stop, size), size)
        quiet = grid[(np.abs(grid[:, None] - picks.starts) >= size).all(axis=1)]
        extras.append(rng.permutation(quiet)[: QUIET_CLIPS_PER_BLOCK * (1 if recording.present_species else 3)])
    starts = np.concatenate([picks.starts, *extras])
    loud = np.arange(len(starts)) < len(picks.starts)
    targets = label_windows(recording, classes, starts / recipe.rate_hz, recipe.window_s, loud)
    sound = to_windows(passage.cut(starts - (clip_samples(recipe) - size) // 2, clip_samples(recipe)))
    clips = Clips(sound, targets, np.pad(picks.strengths_db, (0, len(starts) - len(picks.starts))))
    # A softmax can learn only from a window that has a class.
    teaches = targets != UNKNOWN if recipe.fitting.loss == "sigmoid" else targets == PRESENT
    # A quiet window inside a long event is a pause in the song.
    pauses = (np.arange(len(starts)) >= len(picks.starts) + len(missed)) & (targets[:, classes.birds] == PRESENT).any(
        axis=1
    )
    return clips.take(np.flatnonzero(teaches.any(axis=1) & sound.any(axis=1) & ~pauses))


def _without_doubtful(picks: Picks, recording: LabelledRecording, recipe: Recipe) -> Picks:
    """Under a label that spans pauses, on a whole file or a long event, a faint sound is as likely to be noise."""
    if not isinstance(recipe.segmenter, NoiseFloorSegmenter):
        return picks
    middles_s = picks.starts / recipe.rate_hz + recipe.window_s / 2
    spanned = np.full(len(middles_s), bool(recording.species and not recording.events))
    for event in recording.events:
        if event.present and event.end_s - event.start_s > LONG_EVENT_S:
            spanned |= (event.start_s <= middles_s) & (middles_s <= event.end_s)
    kept = ~spanned | (recipe.segmenter.threshold_db + picks.strengths_db > CLEAR_DB)
    return Picks(picks.starts[kept], picks.strengths_db[kept])


def _missed_events(passage: Passage, picked: Integers, recording: LabelledRecording, size: int) -> Integers:
    """Return a window on each labelled event that the segmenter passed over."""
    starts: list[int] = []
    for event in recording.events:
        start = round((event.start_s + event.end_s) / 2 * passage.rate_hz) - size // 2
        if passage.start <= start + size // 2 < passage.stop:
            reach = max(size, (event.end_s - event.start_s) * passage.rate_hz) / 2
            if not (np.abs(np.append(picked, starts) - start) < reach).any():
                starts.append(start)
    return passage.inside(np.array(starts, np.int64), size)
