"""What each window teaches: for every class, present, absent or unknown."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from birdfuse.labels.records import LabelledRecording
from birdfuse.records import Integers
from birdfuse.tabular import fold

PRESENT, ABSENT, UNKNOWN = 1, 0, -1
BACKGROUND = "(background)"
Targets = NDArray[np.int8]


@dataclass(frozen=True)
class Classes:
    """A network's outputs: the reported species, then other species, then the background if there is one."""

    reported: tuple[str, ...]
    hidden: tuple[str, ...]

    @cached_property
    def columns(self) -> dict[str, int]:
        return {name: column for column, name in enumerate((*self.reported, *self.hidden))}

    @cached_property
    def _folded(self) -> dict[str, int]:
        return {fold(name): column for name, column in self.columns.items()}

    def __len__(self) -> int:
        return len(self.columns)

    @property
    def birds(self) -> slice:
        """Every column but the background's."""
        return slice(self.columns.get(BACKGROUND))

    def find(self, names: Iterable[str | None]) -> Integers:
        """Return the columns of those names that are classes, however they are spelt."""
        keys = (fold(name) for name in names if name)
        return np.array([self._folded[key] for key in keys if key in self._folded], np.int64)

    def mark_background(self, targets: Targets) -> Targets:
        """The background is present where no bird is known to be, so long as most birds are known not to be."""
        if BACKGROUND in self.columns:
            birds = targets[:, self.birds]
            birdless = np.where((birds == ABSENT).mean(axis=1) > 0.5, PRESENT, UNKNOWN)
            targets[:, -1] = np.where((birds == PRESENT).any(axis=1), ABSENT, birdless)
        return targets

    def tell_apart(self, targets: Targets, open_ended: NDArray[np.bool_]) -> Targets:
        """Verdicts alone never say that one bird is not another. Where nothing else does, let `open_ended` rows."""
        birds = targets[:, self.birds]
        sung = (birds == PRESENT).any(axis=1)
        closed = birds[sung & ~open_ended]
        untaught, unheard = ~(closed == ABSENT).any(axis=0), ~(closed == PRESENT).any(axis=0)
        # A bird known from verdicts alone must also be taught as none of the others.
        only_in_verdicts = (birds[:, unheard] == PRESENT).any(axis=1, keepdims=True)
        birds[(birds == UNKNOWN) & (sung & open_ended)[:, None] & (untaught | only_in_verdicts)] = ABSENT
        return targets


def label_windows(
    recording: LabelledRecording,
    classes: Classes,
    starts_s: NDArray[np.float64],
    window_s: float,
    loud: NDArray[np.bool_],
) -> Targets:
    """Return `[windows, classes]`. A label for the whole file applies to its `loud` windows alone."""
    targets = np.full((len(starts_s), len(classes)), ABSENT if recording.exhaustive else UNKNOWN, np.int8)
    targets[:, classes.find(recording.absent_species)] = ABSENT
    targets[:, classes.find(recording.background_species)] = UNKNOWN
    timed = {event.scientific_name for event in recording.events if event.present}
    targets[np.ix_(np.flatnonzero(loud), classes.find(set(recording.species) - timed))] = PRESENT
    if not len(starts_s):
        return targets
    near = [
        e for e in recording.events if starts_s.min() - window_s < e.end_s and e.start_s < starts_s.max() + 2 * window_s
    ]
    marks = []
    for event in near:
        overlap_s = np.minimum(starts_s + window_s, event.end_s) - np.maximum(starts_s, event.start_s)
        held = overlap_s >= 0.5 * min(window_s, event.end_s - event.start_s)
        columns = classes.find([event.scientific_name])
        if event.present:
            # Augmentation shifts windows, so one that nearly touches an event is no safe negative.
            touched = np.flatnonzero(overlap_s > -0.2 * window_s)
            targets[np.ix_(touched, columns if event.scientific_name else np.arange(len(classes)))] = UNKNOWN
        marks.append((event.present, held, columns))
    for present, held, columns in sorted(marks, key=lambda mark: mark[0]):
        targets[np.ix_(np.flatnonzero(held), columns)] = PRESENT if present else ABSENT
    return classes.mark_background(targets)
