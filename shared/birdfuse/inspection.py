"""What labelled data holds, and which window suits it, before any training."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from birdfuse.audio import BLOCK_S, AudioInfo, probe
from birdfuse.errors import AudioError
from birdfuse.labels import LabelledRecording, LabelledSet
from birdfuse.labels.duplicates import find_duplicates
from birdfuse.pipeline.passages import read_passages
from birdfuse.recipes import Recipe, load_recipe
from birdfuse.records import Floats
from birdfuse.segmentation import NoiseFloorSegmenter
from birdfuse.segmentation.noise_floor import FRAME_S, SMOOTHING_FRAMES

WINDOWS_S = (0.1, 0.3, 0.5)
"""The paper's choices."""
WHOLE_SHARE = 0.8
"""A window suits the data when this share of syllables fits in it."""
LONGEST_SYLLABLE_S = 1.0
"""A longer event is a song or a bout, whose syllables are measured from the audio."""
MEASURED_BLOCKS = 6
CLEAR_DB = 20
EDGE_DB = 10

Stretch = tuple[float, float]


@dataclass
class Tally:
    """The readable recordings of one species, or the non-events."""

    recordings: int = 0
    groups: set[str] = field(default_factory=set)
    labelled_s: float = 0.0
    syllables_s: list[float] = field(default_factory=list)


@dataclass
class Inspection:
    species: dict[str, Tally]
    non_events: Tally
    duplicates: list[list[Path]]
    unreadable: dict[Path, str]
    flawed: dict[Path, str]
    """Recordings that can be used in part, and what is wrong with each."""

    def share_within(self, length_s: float) -> float:
        """The share of syllables no longer than this, with each species counting equally."""
        lengths = [np.array(tally.syllables_s) for tally in self.species.values() if tally.syllables_s]
        return float(np.mean([np.mean(one <= length_s) for one in lengths])) if lengths else 0.0

    @property
    def suggested_window_s(self) -> float | None:
        if not self.share_within(math.inf):
            return None
        return next((window_s for window_s in WINDOWS_S if self.share_within(window_s) >= WHOLE_SHARE), WINDOWS_S[-1])


@dataclass
class _Survey:
    duration_s: float | None = None
    problem: str = ""
    labelled_s: dict[str, float] = field(default_factory=dict)
    syllables_s: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))


def inspect_labels(labelled: LabelledSet, on_recording: Callable[[], None] = lambda: None) -> Inspection:
    """Open every recording, and decode a minute of each."""
    recipe = load_recipe()
    duplicates = find_duplicates(recording.path for recording in labelled.recordings)
    found = Inspection({one.scientific_name: Tally() for one in labelled.species}, Tally(), duplicates, {}, {})
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        surveys = pool.map(lambda recording: _survey(recording, recipe), labelled.recordings)
        for recording, survey in zip(labelled.recordings, surveys, strict=True):
            _add(found, recording, survey)
            on_recording()
    return found


def find_syllables(levels_db: Floats) -> list[tuple[int, int]]:
    """The first and stop frames of each clear peak, out to where it has fallen by `EDGE_DB` on both sides."""
    syllables = []
    taken = np.zeros(len(levels_db), bool)
    clear = np.flatnonzero(levels_db >= CLEAR_DB)
    for peak in clear[np.argsort(-levels_db[clear], kind="stable")].tolist():
        if taken[peak]:
            continue
        edges = np.flatnonzero(levels_db < levels_db[peak] - EDGE_DB)
        after = int(np.searchsorted(edges, peak))
        first, stop = edges[after - 1] + 1 if after else 0, edges[after] if after < len(edges) else len(taken)
        # One that runs into a louder syllable is its echo; one that runs off the block has no known length.
        if not taken[first:stop].any() and 0 < after < len(edges):
            syllables.append((int(first), int(stop)))
        taken[first:stop] = True
    return sorted(syllables)


def _add(found: Inspection, recording: LabelledRecording, survey: _Survey) -> None:
    if survey.duration_s is None:
        found.unreadable[recording.path] = survey.problem
        return
    if survey.problem:
        found.flawed[recording.path] = survey.problem
    entries = [(found.species[name], seconds, survey.syllables_s[name]) for name, seconds in survey.labelled_s.items()]
    if recording.exhaustive and not recording.species and not any(event.present for event in recording.events):
        entries.append((found.non_events, survey.duration_s, []))
    for tally, labelled_s, syllables_s in entries:
        tally.recordings += 1
        tally.groups.add(recording.group)
        tally.labelled_s += labelled_s
        tally.syllables_s += syllables_s


def _survey(recording: LabelledRecording, recipe: Recipe) -> _Survey:
    try:
        info = probe(recording.path, recording.path.name)
    except AudioError as error:
        return _Survey(problem=str(error))
    survey = _Survey(info.duration_s, info.problem)
    stretches = defaultdict(list, {name: [(0.0, info.duration_s)] for name in recording.species})
    to_measure = [(name, 0.0, info.duration_s) for name in recording.species]
    for event in recording.events:
        if event.start_s >= info.duration_s:
            survey.problem = (
                survey.problem or f"it ends at {info.duration_s:g} s, before a label at {event.start_s:g} s"
            )
        elif event.present and (name := event.scientific_name):
            stretches[name].append((event.start_s, min(event.end_s, info.duration_s)))
            if (length_s := round(event.end_s - event.start_s, 6)) > LONGEST_SYLLABLE_S:
                to_measure.append((name, event.start_s, event.end_s))
            elif length_s:
                survey.syllables_s[name].append(length_s)
    survey.labelled_s = {name: _covered_s(spans) for name, spans in stretches.items()}
    _measure(recording.path, info, recipe, to_measure, survey)
    return survey


def _measure(
    path: Path, info: AudioInfo, recipe: Recipe, stretches: Sequence[tuple[str, float, float]], survey: _Survey
) -> None:
    assert isinstance(recipe.segmenter, NoiseFloorSegmenter)
    first_block = int(min((start_s for _, start_s, _ in stretches), default=0) // BLOCK_S)
    decoded = False
    try:
        for passage in read_passages(path, info, recipe, first_block, first_block + MEASURED_BLOCKS):
            decoded = True
            middles, levels_db = recipe.segmenter.levels_db(passage)
            for first, stop in find_syllables(levels_db):
                at_s = middles[(first + stop) // 2] / recipe.rate_hz
                length_s = max(1, stop - first - (SMOOTHING_FRAMES - 1)) * FRAME_S  # Smoothing widens each peak.
                for name in {name for name, start_s, end_s in stretches if start_s <= at_s <= end_s}:
                    survey.syllables_s[name].append(length_s)
    except AudioError as error:
        survey.problem = str(error)
        if not decoded and not first_block:
            survey.duration_s = None


def _covered_s(stretches: Iterable[Stretch]) -> float:
    covered_s = reached_s = 0.0
    for start_s, end_s in sorted(stretches):
        covered_s += max(0, end_s - max(start_s, reached_s))
        reached_s = max(reached_s, end_s)
    return covered_s
