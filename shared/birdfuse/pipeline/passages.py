"""A recording as the segmenters see it."""

import contextlib
from collections.abc import Iterator

from birdfuse.audio import BLOCK_S, AudioInfo, Source, read_blocks
from birdfuse.errors import AudioError
from birdfuse.recipes import Recipe
from birdfuse.segmentation import EnergySegmenter, Passage, pre_emphasise


def read_passages(
    source: Source, info: AudioInfo, recipe: Recipe, first_block: int = 0, stop_block: int | None = None
) -> Iterator[Passage]:
    """Yield what can be decoded, then raise `AudioError` if the file broke off."""
    rate_hz = recipe.rate_hz
    for block in read_blocks(
        source, info, rate_hz=rate_hz, margin_s=recipe.margin_s, first_block=first_block, stop_block=stop_block
    ):
        start = block.index * BLOCK_S * rate_hz
        sound = pre_emphasise(block.samples, recipe.pre_emphasis)
        yield Passage(sound, rate_hz, start - block.lead, start, start + block.length)


def survey_peak_energy(source: Source, info: AudioInfo, recipe: Recipe) -> float:
    """The paper's segmenter needs a first pass over the whole file; the default one needs none."""
    peak_energy = 0.0
    if isinstance(recipe.segmenter, EnergySegmenter):
        with contextlib.suppress(AudioError):  # The segment stage meets the same fault, and reports it.
            for passage in read_passages(source, info, recipe):
                peak_energy = float(recipe.segmenter.energies(passage)[1].max(initial=peak_energy))
    return peak_energy
