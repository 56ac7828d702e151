"""From a decoder's frames to one finite channel."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from birdfuse.records import Floats

Frames = NDArray[Any]
"""`[frames, channels]`, in the decoder's own number type."""

_LOUDEST = 2.0**32
"""Float files scaled like integers stay under this, and its square still fits a float32."""
_DEAD_POWER = 0.01
_INVERTED_CORRELATION = -0.02
_STRIDE = 7
_SILENCE_FRAMES = 1 << 16


def silence(frames: int, channels: int, dtype: np.dtype[Any]) -> Iterator[Frames]:
    for done in range(0, frames, _SILENCE_FRAMES):
        yield np.full((min(_SILENCE_FRAMES, frames - done), channels), 128 if dtype.kind == "u" else 0, dtype)


def to_mono(frames: Frames) -> Floats:
    """Average the live channels, turning over any that would cancel the strongest."""
    scale = 1.0 if frames.dtype.kind == "f" else 2.0 ** (1 - 8 * frames.itemsize)
    if frames.dtype.kind == "u":
        frames = frames.astype(np.int16) - 128
    elif frames.dtype.kind == "f" and not (frames.min() >= -_LOUDEST and frames.max() <= _LOUDEST):
        with np.errstate(invalid="ignore"):
            frames = np.where(np.abs(frames) <= _LOUDEST, frames, 0)
    signs = _channel_signs(frames) if frames.shape[1] > 1 else [(0, 1)]
    (first, _), *others = signs
    mono: Floats = frames[:, first].astype(np.float32)
    for channel, sign in others:
        (np.add if sign > 0 else np.subtract)(mono, frames[:, channel], out=mono, dtype=np.float32)
    mono *= np.float32(scale / len(signs))
    return mono


def _channel_signs(frames: Frames) -> list[tuple[int, int]]:
    """Each live channel, with its sign relative to the first of them."""
    # Slopes, so that offsets, hum and wind count for little beside song.
    slopes = np.subtract(frames[1::_STRIDE].T, frames[:-1:_STRIDE].T, dtype=np.float64, order="C")
    power = np.einsum("cn,cn->c", slopes, slopes)
    strongest = power.argmax()
    inverted = np.einsum("cn,n->c", slopes, slopes[strongest]) < _INVERTED_CORRELATION * np.sqrt(power * power.max())
    live = np.flatnonzero(power >= _DEAD_POWER * power.max()).tolist()
    return [(channel, 1 if inverted[channel] == inverted[live[0]] else -1) for channel in live]
