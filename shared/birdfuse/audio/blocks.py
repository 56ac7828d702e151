"""Mono audio at a chosen rate, in blocks fixed to the file's own timeline."""

import math
from collections.abc import Iterator
from contextlib import closing
from itertools import count
from typing import NamedTuple

import numpy as np
import soxr

from birdfuse.audio.formats import decode
from birdfuse.audio.info import BLOCK_S, AudioInfo, CodedLayout, cut_short
from birdfuse.audio.signal import Frames, to_mono
from birdfuse.audio.source import Reader, Source, open_source
from birdfuse.errors import AudioError
from birdfuse.records import Floats

_FILTER_SAMPLES = 256
"""How far the resampler's filter reaches, at the lower of the two rates."""
_SHORTFALL_S = 0.5


class Block(NamedTuple):
    index: int  # type: ignore[assignment]
    samples: Floats
    """The leading margin, the block's own samples, then the trailing margin. Margins stop at the file's ends."""
    lead: int
    length: int


class _Cursor:
    """One run of a decoder, from which ranges of samples are taken in rising order."""

    def __init__(self, reader: Reader, info: AudioInfo, rate_hz: int, start: int, faults: list[str]) -> None:
        self._from_hz, self._to_hz = info.rate_hz, rate_hz
        self._reach = 0 if info.rate_hz == rate_hz else math.ceil(_FILTER_SAMPLES * max(1, info.rate_hz / rate_hz))
        self._held: list[Frames] = []
        self.stop = self._first_frame(start)
        """The frame after those decoded so far."""
        self.ended = False
        self._chunks = decode(reader, info, self.stop, faults)

    def close(self) -> None:
        self._chunks.close()

    def samples(self, start: int, stop: int) -> Floats:
        """Resample this range on its own, so that it does not depend on what was taken before."""
        first = self._first_frame(start)
        frames = self._frames(first, -(-stop * self._from_hz // self._to_hz) + self._reach)
        if frames is None:
            return np.zeros(0, np.float32)
        samples = to_mono(frames)
        if self._from_hz != self._to_hz:
            samples = soxr.resample(samples, self._from_hz, self._to_hz, "HQ")
        offset = first * self._to_hz // self._from_hz
        return samples[start - offset : stop - offset]

    def _first_frame(self, sample: int) -> int:
        """A frame far enough back for the filter, at an instant that both rates share."""
        step = self._from_hz // math.gcd(self._from_hz, self._to_hz)
        return max(0, sample * self._from_hz // self._to_hz - self._reach) // step * step

    def _frames(self, start: int, stop: int) -> Frames | None:
        while self.stop < stop and not self.ended:
            chunk = next(self._chunks, None)
            if chunk is None:
                self.ended = True
            else:
                self.stop += len(chunk)
                self._held = [*self._held, chunk] if self.stop > start else []
        if self.stop <= start:
            return None
        held = np.concatenate(self._held) if len(self._held) > 1 else self._held[0]
        self._held = [held[start - self.stop :]]
        return self._held[0][: stop - start]


def read_blocks(
    source: Source,
    info: AudioInfo,
    *,
    rate_hz: int,
    margin_s: float,
    first_block: int = 0,
    stop_block: int | None = None,
) -> Iterator[Block]:
    """Yield the blocks of a span. Each has the same samples, bit for bit, whichever span it is read in.

    Without `stop_block`, reading goes on to the true end. If the span is damaged, or holds the end of a file that was
    cut short, AudioError follows the last block.
    """
    size, margin = BLOCK_S * rate_hz, round(margin_s * rate_hz)
    faults: list[str] = []
    with open_source(source) as reader:
        for run_start, run_stop in _runs(info, first_block, stop_block):
            with closing(_Cursor(reader, info, rate_hz, max(0, run_start * size - margin), faults)) as cursor:
                wanted = max(first_block, run_start)
                for index in count(wanted) if run_stop is None else range(wanted, run_stop):
                    lead = min(margin, index * size)
                    samples = cursor.samples(index * size - lead, (index + 1) * size + margin)
                    if len(samples) > lead:
                        yield Block(index, samples, lead, min(size, len(samples) - lead))
                    if cursor.ended and cursor.stop <= (index + 1) * BLOCK_S * info.rate_hz:
                        _raise_any(info.problem, *faults, _shortfall(info, cursor.stop))
                        return
    holds_end = stop_block is None or stop_block * BLOCK_S >= info.duration_s
    _raise_any(info.problem if holds_end else "", *faults)


def read_clip(source: Source, info: AudioInfo, start_s: float, end_s: float, rate_hz: int) -> Floats:
    """Whatever the recording holds between two times, which near its ends is less than was asked."""
    start, stop = max(0, round(start_s * rate_hz)), round(end_s * rate_hz)
    if stop <= start:
        return np.zeros(0, np.float32)
    with open_source(source) as reader, closing(_Cursor(reader, info, rate_hz, start, [])) as cursor:
        return cursor.samples(start, stop)


def _runs(info: AudioInfo, first_block: int, stop_block: int | None) -> Iterator[tuple[int, int | None]]:
    """Where decoders start and stop. A lossy one carries state, so it restarts at the same blocks in every span."""
    if info.split_blocks is None:
        yield 0, stop_block
    elif isinstance(info.layout, CodedLayout) and not info.layout.lossless:
        step = info.split_blocks
        last = info.frames // (BLOCK_S * info.rate_hz) // step * step
        for start in range(min(first_block // step * step, last), last + 1, step):
            if start == last or (stop_block is not None and stop_block <= start + step):
                yield start, stop_block
                return
            yield start, start + step
    else:
        yield first_block, stop_block


def _shortfall(info: AudioInfo, frames: int) -> str:
    held_s = frames / info.rate_hz
    return cut_short(held_s, info.duration_s) if info.duration_s - held_s > _SHORTFALL_S else ""


def _raise_any(*faults: str) -> None:
    if fault := next(filter(None, faults), None):
        raise AudioError(fault)
