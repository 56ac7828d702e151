from collections.abc import Iterator
from typing import NamedTuple

import soxr

from birdfuse.audio.formats import decode
from birdfuse.audio.info import BLOCK_S, AudioInfo
from birdfuse.audio.source import Source
from birdfuse.records import Floats


class Block(NamedTuple):
    index: int  # type: ignore[assignment]
    samples: Floats
    lead: int
    length: int


def read_blocks(
    source: Source, info: AudioInfo, *, rate_hz: int, margin_s: float, first_block: int = 0, stop_block: int | None = None
) -> Iterator[Block]:
    samples = soxr.resample(*decode(source), rate_hz)
    size, margin = BLOCK_S * rate_hz, round(margin_s * rate_hz)
    for index in range(-(-len(samples) // size))[first_block:stop_block]:
        start = index * size
        lead = min(margin, start)
        yield Block(index, samples[start - lead : start + size + margin], lead, min(size, len(samples) - start))


def read_clip(source: Source, info: AudioInfo, start_s: float, end_s: float, rate_hz: int) -> Floats:
    return soxr.resample(*decode(source), rate_hz)[max(0, round(start_s * rate_hz)) : round(end_s * rate_hz)]
