"""The plan stage: files become spans, and spans are packed into shards of even cost."""

import math
from collections.abc import Iterable, Iterator

from birdfuse.audio import BLOCK_S, AudioInfo, Source, probe
from birdfuse.models import Manifest
from birdfuse.pipeline.passages import survey_peak_energy
from birdfuse.recipes import Recipe
from birdfuse.records import Record

MAX_SHARD_S = 600
MAX_SHARD_BYTES = 128 * 2**20
MAX_SHARD_SPANS = 256


class Span(Record):
    """A run of one file's blocks."""

    file: str
    info: AudioInfo
    index: int
    count: int
    """This is span `index` of the file's `count`."""
    first_block: int
    stop_block: int | None
    """None in the last span, which reads to the true end whatever the header said."""
    peak_energy: float

    @property
    def duration_s(self) -> float:
        stop_s = self.info.duration_s if self.stop_block is None else self.stop_block * BLOCK_S
        return stop_s - self.first_block * BLOCK_S


class Shard(Record):
    spans: tuple[Span, ...]

    @property
    def duration_s(self) -> float:
        return sum(span.duration_s for span in self.spans)


def shard_limit_s(manifest: Manifest) -> float:
    """The most audio in a shard, such that its windows and images stay near `MAX_SHARD_BYTES`."""
    window_bytes = 2 * manifest.recipe.window_samples + sum(math.prod(c.shape) for c in manifest.channels)
    return min(MAX_SHARD_S, MAX_SHARD_BYTES / window_bytes * manifest.recipe.window_s)


def plan_file(file: str, source: Source, recipe: Recipe, limit_s: float) -> list[Span]:
    """Cut a file into spans of at most `limit_s`, where its format allows. Raises `AudioError`."""
    info = probe(source, file)
    firsts = [0]
    if info.split_blocks:
        step = max(1, int(limit_s / BLOCK_S / info.split_blocks)) * info.split_blocks
        firsts += range(step, math.ceil(info.duration_s / BLOCK_S), step)
    peak_energy = survey_peak_energy(source, info, recipe)
    return [
        Span(
            file=file,
            info=info,
            index=index,
            count=len(firsts),
            first_block=first,
            stop_block=stop,
            peak_energy=peak_energy,
        )
        for index, (first, stop) in enumerate(zip(firsts, [*firsts[1:], None], strict=True))
    ]


def pack_shards(spans: Iterable[Span], limit_s: float) -> Iterator[Shard]:
    """Fill shards in order, lazily."""
    packed: list[Span] = []
    packed_s = 0.0
    for span in spans:
        if packed and (packed_s + span.duration_s > limit_s or len(packed) == MAX_SHARD_SPANS):
            yield Shard(spans=tuple(packed))
            packed, packed_s = [], 0.0
        packed.append(span)
        packed_s += span.duration_s
    if packed:
        yield Shard(spans=tuple(packed))
