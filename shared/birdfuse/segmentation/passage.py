"""What a segmenter looks at, what it returns, and how windows are cut."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from birdfuse.records import Floats, Integers, Windows

WINDOW_PEAK = 32767


class Passage(NamedTuple):
    """One block of a file with its margins, pre-emphasised. Positions are samples from the file's start."""

    sound: Floats
    rate_hz: int
    origin: int
    """The position of `sound[0]`."""
    start: int
    stop: int
    """With `start`, the block without its margins."""

    def inside(self, starts: Integers, samples: int) -> Integers:
        """Move windows that overhang the file's ends back inside it."""
        return np.clip(starts, self.origin, self.origin + max(0, len(self.sound) - samples))

    def cut(self, starts: Integers, samples: int) -> Floats:
        """Return `[n, samples]`, with zeros wherever a row overhangs the sound."""
        offsets = starts - self.origin
        before = -offsets.min(initial=0)
        after = max(0, offsets.max(initial=0) + samples - len(self.sound))
        sound = np.pad(self.sound, (before, after)) if before or after else self.sound
        return np.asarray(sliding_window_view(sound, samples)[offsets + before])


class Picks(NamedTuple):
    starts: Integers
    """Each window's first sample, ascending."""
    strengths_db: Floats
    """How far each window's sound stands above the segmenter's threshold."""


def pre_emphasise(sound: Floats, coefficient: float) -> Floats:
    """Return `y[t] = x[t] - coefficient * x[t - 1]`."""
    emphasised = np.empty_like(sound)
    emphasised[:1] = 0
    np.multiply(sound[:-1], np.float32(-coefficient), out=emphasised[1:])
    emphasised += sound
    return emphasised


def to_windows(sound: Floats) -> Windows:
    """Scale each row to its own peak, so that gain never matters and 16 bits hold even the faintest call."""
    peaks = np.maximum(sound.max(axis=1, keepdims=True), -sound.min(axis=1, keepdims=True))
    scaled: Floats = sound * (WINDOW_PEAK / np.maximum(peaks, np.float32(1e-20)))
    return np.rint(scaled, out=scaled).astype(np.int16)
