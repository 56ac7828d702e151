"""Balanced sampling: each species is heard equally often, and no long recording speaks for its species alone."""

import numpy as np
from numpy.typing import NDArray

from birdfuse.records import Integers
from birdfuse.training.corpus import Corpus
from birdfuse.training.targets import ABSENT, PRESENT

REPORTED_SHARE, OTHER_SPECIES_SHARE, BACKGROUND_SHARE, HARD_NEGATIVE_SHARE = 0.38, 0.5, 0.12, 0.04


class Sampler:
    """Draws corpus rows with the given chances."""

    def __init__(self, rows: Integers, chances: NDArray[np.float64]) -> None:
        self.rows = rows[chances > 0]
        self._cumulative = np.cumsum(chances[chances > 0])

    def draw(self, count: int, rng: np.random.Generator) -> Integers:
        return self.rows[np.searchsorted(self._cumulative, rng.random(count) * self._cumulative[-1:])]


def balanced_samplers(corpus: Corpus, rows: Integers) -> tuple[Sampler, Sampler]:
    """Return a sampler of all examples, and one of the background alone, which may have no rows."""
    targets, recordings = corpus.targets[rows], corpus.recordings[rows]
    present = targets[:, corpus.classes.birds] == PRESENT
    birdless = ~present.any(axis=1)

    def spread(members: NDArray[np.bool_]) -> NDArray[np.float64]:
        """Chances that sum to 1, or to 0; a recording counts for the square root of what it holds."""
        weights = corpus.weights[rows] * members
        chances = weights / np.sqrt(np.bincount(recordings, weights)[recordings] + 1e-9)
        return np.asarray(chances / (chances.sum() or 1))

    def evenly(columns: NDArray[np.bool_]) -> NDArray[np.float64]:
        heard = [column for column in columns.T if column.any()]
        return sum(map(spread, heard), np.zeros(len(rows))) / max(1, len(heard))

    reported = len(corpus.classes.reported)
    silent = birdless & (targets[:, -1] == PRESENT)
    # Quiet stretches between calls far outnumber the clips of noise, which have more to teach.
    of_noise = np.bincount(recordings, ~birdless)[recordings] == 0
    background = evenly(np.column_stack([silent & of_noise, silent & of_noise, silent & ~of_noise]))
    # No other species is drawn more often than a reported one.
    other_share = min(OTHER_SPECIES_SHARE, REPORTED_SHARE * present[:, reported:].any(axis=0).sum() / reported)
    chances = (
        REPORTED_SHARE * evenly(present[:, :reported])
        + other_share * evenly(present[:, reported:])
        + BACKGROUND_SHARE * background
        + HARD_NEGATIVE_SHARE * spread(birdless & ~silent & (targets == ABSENT).any(axis=1))
    )
    return Sampler(rows, chances), Sampler(rows, evenly(np.column_stack([silent & of_noise, silent & ~of_noise])))
