"""The paper's segmenter: frames with more than half the file's greatest energy are syllables."""

from typing import Literal

import numpy as np
from pydantic import Field

from birdfuse.records import Floats, Integers, Record
from birdfuse.segmentation.passage import Passage, Picks


class EnergySegmenter(Record):
    kind: Literal["energy"]
    frame_s: float = Field(ge=0.001, le=0.1)
    overlap: float = Field(ge=0, le=0.9)
    share_of_peak: float = Field(gt=0, lt=1)

    def energies(self, passage: Passage) -> tuple[Integers, Floats]:
        """Return the position and energy of each Hamming frame that starts in the block."""
        frame_samples = round(self.frame_s * passage.rate_hz)
        hop_samples = max(1, round(frame_samples * (1 - self.overlap)))
        starts = np.arange(passage.start + -passage.start % hop_samples, passage.stop, hop_samples)
        frames = passage.cut(starts, frame_samples) * np.hamming(frame_samples).astype(np.float32)
        return starts, np.square(frames).sum(axis=1)

    def pick(self, passage: Passage, window_samples: int, peak_energy: float) -> Picks:
        """Start a window at each loud frame that the last window does not hold whole."""
        frame_samples = round(self.frame_s * passage.rate_hz)
        threshold = self.share_of_peak * peak_energy
        starts, energies = self.energies(passage)
        chosen: list[int] = []
        for frame in np.flatnonzero(energies > threshold).tolist():
            if not chosen or starts[frame] + frame_samples > starts[chosen[-1]] + window_samples:
                chosen.append(frame)
        inside, first = np.unique(passage.inside(starts[chosen], window_samples), return_index=True)
        return Picks(inside, 10 * np.log10(energies[chosen][first] / threshold))
