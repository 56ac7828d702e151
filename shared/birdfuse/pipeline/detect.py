"""The detect stage: window scores become bouts, and a score for each species in each file."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from birdfuse.audio import AudioInfo, RecorderMetadata
from birdfuse.pipeline.segment import SpanReading
from birdfuse.recipes import Recipe
from birdfuse.records import Floats, Record

BOUT_FLOOR = 0.25
"""A window that scores this much joins a bout."""
BOUT_GAP_S = 1.0
CONFIDENCE_DECIMALS = 4
SCORE_DECIMALS = 6
"""Fewer would leave the files that hold a faint bird tied at 0 with those that do not."""


class Detection(NamedTuple):
    start_s: float
    end_s: float
    species: int
    """An index into the model's species."""
    confidence: float


class Evidence(Record):
    """What a span says about each species: small enough to store, and enough to detect across span edges."""

    decoded_samples: int
    problem: str = ""
    starts: tuple[int, ...] = ()
    species: tuple[int, ...] = ()
    scores: tuple[float, ...] = ()
    """With `starts` and `species`: each window that could join a bout."""
    best_scores: tuple[tuple[float, ...], ...] = ()
    """The highest scores, `[rank, species]`, for as many ranks as count."""


class FileResult(Record):
    file: str
    status: Literal["ok", "partial", "failed"]
    message: str = ""
    duration_s: float | None = None
    """How much was analysed."""
    rate_hz: int | None = None
    """The file's own."""
    metadata: RecorderMetadata = RecorderMetadata()
    detections: tuple[Detection, ...] = ()
    """In order of time."""
    scores: tuple[float, ...] = ()
    """One for each of the model's species, or none if the file failed."""


def failed(file: str, cause: str) -> FileResult:
    return FileResult(file=file, status="failed", message=cause)


def gather_evidence(reading: SpanReading, scores: Floats, recipe: Recipe, thresholds: Sequence[float]) -> Evidence:
    """Reduce a span's `[windows, species]`. `thresholds` holds the least confidence to report, per species."""
    # A low threshold lowers the floor with it, but 0, which asks for every file's scores, would make all one bout.
    floors = np.array([min(BOUT_FLOOR, threshold or BOUT_FLOOR) for threshold in thresholds])
    windows, species = np.nonzero(scores >= floors)
    return Evidence(
        decoded_samples=reading.decoded_samples,
        problem=reading.problem,
        starts=np.array(reading.starts, np.int64)[windows].tolist(),
        species=species.tolist(),
        scores=scores[windows, species].tolist(),
        best_scores=np.sort(scores, axis=0)[::-1][: len(recipe.evidence_weights + recipe.repeat_weights)].tolist(),
    )


def detect(
    file: str, info: AudioInfo, evidence: Sequence[Evidence], recipe: Recipe, thresholds: Sequence[float]
) -> FileResult:
    """Join the evidence of all a file's spans, in order. A threshold above 1 keeps a species out."""
    problem = info.problem or next((span.problem for span in evidence if span.problem), "")
    decoded_samples = sum(span.decoded_samples for span in evidence)
    if not decoded_samples:
        return failed(file, problem or "it holds no audio")
    best_scores = np.array([rank for span in evidence for rank in span.best_scores]).reshape(-1, len(thresholds))
    # Only a file shorter than one window can be overhung by one.
    last_s = decoded_samples / recipe.rate_hz if decoded_samples < recipe.window_samples else np.inf
    bouts = [bout._replace(end_s=min(bout.end_s, last_s)) for bout in _bouts(evidence, recipe)]
    return FileResult(
        file=file,
        status="partial" if problem else "ok",
        message=problem,
        duration_s=decoded_samples / recipe.rate_hz,
        rate_hz=info.rate_hz,
        metadata=info.metadata,
        detections=tuple(sorted(bout for bout in bouts if bout.confidence >= thresholds[bout.species])),
        scores=pool_scores(best_scores, recipe.evidence_weights, recipe.repeat_weights).tolist(),
    )


def pool_scores(
    scores: NDArray[np.floating], weights: Sequence[float], repeat_weights: Sequence[float] = ()
) -> NDArray[np.float64]:
    """Pool `[windows, columns]` into a score per column, `1 - prod((1 - best[rank]) ** weight[rank])`.

    More windows can only raise it, and no column affects another. Unlike a mean, it lets one very sure window
    count for as much as several fairly sure ones.
    """
    powers = np.append(np.divide(weights, sum(weights)), repeat_weights)
    best = np.sort(scores, axis=0)[::-1][: len(powers)].astype(np.float64)
    doubt = np.maximum(1 - best, 1e-6) ** powers[: len(best), None]
    return np.asarray(np.round(1 - doubt.prod(axis=0), SCORE_DECIMALS))


def _bouts(evidence: Sequence[Evidence], recipe: Recipe) -> list[Detection]:
    starts, species, scores = (
        np.concatenate([getattr(span, field) for span in evidence]) for field in ("starts", "species", "scores")
    )
    if not len(starts):
        return []
    order = np.lexsort((starts, species))
    starts, species, scores = starts[order], species[order], scores[order]
    reach_samples = recipe.window_samples + BOUT_GAP_S * recipe.rate_hz
    opens = np.append(True, (np.diff(species) != 0) | (np.diff(starts) > reach_samples))
    bout, firsts = np.cumsum(opens) - 1, np.flatnonzero(opens)
    lasts = np.append(firsts[1:], len(starts)) - 1
    ranks = np.arange(len(starts)) - firsts[bout]
    counted = ranks < len(recipe.evidence_weights)
    best = np.zeros((len(recipe.evidence_weights), len(firsts)))
    best[ranks[counted], bout[counted]] = scores[np.lexsort((-scores, bout))][counted]
    # Rounding down keeps a confidence from passing its file's score.
    steps = np.floor(np.round(pool_scores(best, recipe.evidence_weights) * 10**CONFIDENCE_DECIMALS, SCORE_DECIMALS))
    columns = (
        starts[firsts] / recipe.rate_hz,
        (starts[lasts] + recipe.window_samples) / recipe.rate_hz,
        species[firsts].astype(int),
        steps / 10**CONFIDENCE_DECIMALS,
    )
    return list(map(Detection, *(column.tolist() for column in columns)))
