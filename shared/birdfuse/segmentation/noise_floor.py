"""The default segmenter: windows centred on whatever rises above its own band's noise floor."""

import functools
from typing import Literal

import numpy as np
from pydantic import Field

from birdfuse.records import Floats, Integers, Record
from birdfuse.segmentation.passage import Passage, Picks
from birdfuse.spectrograms.fourier import FrameTransform, mel_bank

FRAME_S = 0.008
BANDS = 28
LOWEST_HZ = 150
SMOOTHING_FRAMES = 5
# In digital silence the floor is zero; 100 dB under the loudest band stands in for it.
LOWEST_FLOOR = 1e-10


class NoiseFloorSegmenter(Record):
    kind: Literal["noise-floor"]
    floor_percentile: float = Field(ge=1, le=90)
    threshold_db: float = Field(ge=0, le=60)
    spacing_windows: float = Field(ge=0.1, le=4)
    """The least distance between two windows, as a share of a window."""

    def levels_db(self, passage: Passage) -> tuple[Integers, Floats]:
        """Return the middle of each frame in the block, and how far its strongest band is above that band's floor."""
        transform = _band_transform(passage.rate_hz)
        size = transform.frame_samples
        first = passage.start - (passage.start - passage.origin) // size * size
        count = max(1, (passage.origin + len(passage.sound) - first) // size)
        sound = passage.sound[first - passage.origin :][: count * size]
        frames = sound.reshape(count, size) if len(sound) >= size else passage.cut(np.array([first]), size)
        padded = np.zeros((BANDS, count + SMOOTHING_FRAMES - 1), np.float32)
        padded[:, SMOOTHING_FRAMES // 2 :][:, :count] = transform(frames).T
        smooth = functools.reduce(np.add, (padded[:, shift : shift + count] for shift in range(SMOOTHING_FRAMES)))
        sample = smooth[:, ::SMOOTHING_FRAMES]
        floors = np.sort(sample, axis=1)[:, int(sample.shape[1] * self.floor_percentile / 100), None]
        ratios = (smooth / np.maximum(floors, max(smooth.max() * LOWEST_FLOOR, 1e-30))).max(axis=0)
        middles = first + size // 2 + size * np.arange(count)
        own = (middles - size // 2 >= passage.start) & (middles - size // 2 < passage.stop)
        return middles[own], 10 * np.log10(np.maximum(ratios[own], 1e-3))

    def pick(self, passage: Passage, window_samples: int, peak_energy: float) -> Picks:
        """Centre a window on the strongest frame, then on the strongest that is far enough from it, and so on."""
        middles, levels_db = self.levels_db(passage)
        reach = round(self.spacing_windows * window_samples / passage.rate_hz / FRAME_S)
        left_db = np.append(levels_db, -np.inf)
        chosen = []
        while left_db[frame := int(left_db.argmax())] > self.threshold_db:
            chosen.append(frame)
            left_db[max(0, frame - reach) : frame + reach + 1] = -np.inf
        starts, first = np.unique(
            passage.inside(middles[chosen] - window_samples // 2, window_samples), return_index=True
        )
        return Picks(starts, levels_db[chosen][first] - np.float32(self.threshold_db))


@functools.cache
def _band_transform(rate_hz: int) -> FrameTransform:
    size = round(FRAME_S * rate_hz)
    return FrameTransform(size, size, "hann", mel_bank(BANDS, LOWEST_HZ, 0.46 * rate_hz, size, rate_hz))
