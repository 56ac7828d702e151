"""The segment stage: a span becomes the windows that hold sound."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from birdfuse.audio import Source
from birdfuse.errors import AudioError
from birdfuse.pipeline.passages import read_passages
from birdfuse.pipeline.plan import Span
from birdfuse.recipes import Recipe
from birdfuse.records import Record, Windows
from birdfuse.segmentation import to_windows


class SpanReading(Record):
    """All that later stages need to know of a span, apart from its windows."""

    starts: tuple[int, ...]
    """Each window's first sample in the file, at the recipe's rate."""
    decoded_samples: int
    problem: str = ""
    """Why decoding stopped early, if it did."""


class Segments(NamedTuple):
    windows: Windows
    reading: SpanReading


def segment(span: Span, source: Source, recipe: Recipe) -> Segments:
    """Return a span's windows. A fault in the audio ends the span early, and is reported in the reading."""
    parts = [np.empty((0, recipe.window_samples), np.int16)]
    reading = stream_windows(span, source, recipe, parts.append)
    return Segments(np.concatenate(parts), reading)


def stream_windows(span: Span, source: Source, recipe: Recipe, take: Callable[[Windows], None]) -> SpanReading:
    """As `segment`, but hand over each block's windows as they are cut, so that memory stays flat."""
    starts: list[int] = []
    decoded_samples, problem = 0, ""
    try:
        for passage in read_passages(source, span.info, recipe, span.first_block, span.stop_block):
            picks = recipe.segmenter.pick(passage, recipe.window_samples, span.peak_energy)
            take(to_windows(passage.cut(picks.starts, recipe.window_samples)))
            starts += picks.starts.tolist()
            decoded_samples += passage.stop - passage.start
    except AudioError as error:
        problem = str(error)
    return SpanReading(starts=tuple(starts), decoded_samples=decoded_samples, problem=problem)
