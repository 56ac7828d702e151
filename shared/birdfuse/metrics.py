"""MAP and cmAP on whole recordings, and the threshold that they suggest."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from birdfuse.labels.records import LabelledRecording
from birdfuse.models.manifest import Figures, SpeciesFigures
from birdfuse.pipeline import FileResult
from birdfuse.tabular import fold

Table = NDArray[np.float64]
Flags = NDArray[np.bool_]

UNTUNED_THRESHOLD = 0.6
THRESHOLDS = np.arange(30, 96) / 100
WANTED_RECALL = 0.85


class Outcomes(NamedTuple):
    """What a model said of labelled recordings, and the truth. Each table is `[recordings, species]`."""

    names: Sequence[str]
    present: Flags
    absent: Flags
    """A pair that is neither present nor absent, such as a background species, is not judged."""
    scores: Table
    confidences: Table
    """Of the surest detection."""

    @classmethod
    def collect(
        cls, names: Sequence[str], recordings: Sequence[LabelledRecording], results: Sequence[FileResult]
    ) -> "Outcomes":
        """`names` starts with the model's species; any after those score 0."""
        shape = (len(recordings), len(names))
        outcomes = cls(names, np.zeros(shape, bool), np.zeros(shape, bool), np.zeros(shape), np.zeros(shape))
        keys = list(map(fold, names))
        for row, (recording, result) in enumerate(zip(recordings, results, strict=True)):
            present, absent, background = (
                np.isin(keys, list(map(fold, listed)))
                for listed in (recording.present_species, recording.absent_species, recording.background_species)
            )
            outcomes.present[row] = present
            outcomes.absent[row] = (absent | recording.exhaustive) & ~present & ~background
            outcomes.scores[row, : len(result.scores)] = result.scores
            for detection in result.detections:
                cell = row, detection.species
                outcomes.confidences[cell] = max(outcomes.confidences[cell], detection.confidence)
        return outcomes

    def figures(self, threshold: float) -> Figures:
        species = tuple(self._species_figures(column, threshold) for column in range(len(self.names)))
        return Figures(
            recordings=len(self.present),
            map=_mean([each.accuracy for each in species if each.accuracy is not None]),
            cmap=_mean([each.average_precision for each in species if each.average_precision is not None]),
            species=species,
        )

    def best_threshold(self, untuned: float = UNTUNED_THRESHOLD) -> float:
        """Return the threshold with the best F1, lowered towards `UNTUNED_THRESHOLD` if it misses too many species."""
        if not self.present.any() or not self.absent.any():
            return untuned
        found = (self.confidences[self.present][:, None] >= THRESHOLDS).sum(axis=0)
        false = (self.confidences[self.absent][:, None] >= THRESHOLDS).sum(axis=0)
        f1 = 2 * found / (found + false + self.present.sum())
        # A few dozen recordings cannot tell close values of F1 apart.
        near_best = THRESHOLDS[f1 >= 0.98 * f1.max()]
        # A false detection can be reviewed away; a missed bird is gone. Lower still, unknown birds pass as known.
        sensitive = THRESHOLDS[found >= WANTED_RECALL * self.present.sum()].max(initial=UNTUNED_THRESHOLD)
        return float(min(near_best[len(near_best) // 2], sensitive))

    def confusion(self, threshold: float) -> list[list[int]]:
        none = len(self.names)
        counts = np.zeros((none + 1, none + 1), int)
        for present, absent, confidences in zip(self.present, self.absent, self.confidences, strict=True):
            judged = confidences * (present | absent)
            if present.sum() <= 1:
                true = present.argmax() if present.any() else none
                counts[true, judged.argmax() if judged.max() >= threshold else none] += 1
        return list(counts.tolist())

    def _species_figures(self, column: int, threshold: float) -> SpeciesFigures:
        present, absent, scores = self.present[:, column], self.absent[:, column], self.scores[:, column]
        detected = self.confidences[:, column] >= threshold
        judged = present | absent
        # With nothing to be wrong about, any model would be perfect.
        alone = present & (self.present.sum(axis=1) == 1) & self.absent.any(axis=1)
        ranked = present.any() and absent.any()
        best_wrong = np.where(self.absent[alone], self.scores[alone], 0).max(axis=1)
        return SpeciesFigures(
            scientific_name=self.names[column],
            recordings=int(present.sum()),
            average_precision=average_precision(present[judged], scores[judged]) if ranked else None,
            accuracy=_mean(scores[alone] > best_wrong),
            precision=_mean(present[detected & judged]) if absent.any() else None,
            recall=_mean(detected[present]),
        )


def average_precision(relevant: Flags, scores: Table) -> float:
    """The paper's equation 7. Equal scores share the precision at the end of their run, so ties earn nothing."""
    ranked, ranked_relevant = np.sort(scores), np.sort(scores[relevant])
    at_or_above = len(ranked) - np.searchsorted(ranked, ranked_relevant)
    relevant_at_or_above = len(ranked_relevant) - np.searchsorted(ranked_relevant, ranked_relevant)
    return float(np.mean(relevant_at_or_above / at_or_above))


def _mean(values: Sequence[float] | Flags) -> float | None:
    return float(np.mean(values)) if len(values) else None
