"""Turns a time-frequency array into an image: scale, resize, colour."""

import functools
from typing import Literal

import numpy as np
from pydantic import Field

from birdfuse.records import Floats, Images, Record

TINY_POWER = np.float32(1e-20)
ENVELOPE_SHARE = 1 / 4
"""Of the rows. An envelope smoothed over this many follows wind and microphones, but not a whistle."""
ENVELOPE_GREY = 0.09


class ImageParameters(Record):
    height: int = Field(default=64, ge=8, le=512)
    width: int = Field(default=32, ge=8, le=512)
    range_db: float = Field(default=60, ge=10, le=140)
    """Levels further than this below a window's peak are black."""
    contrast_db: float | None = Field(default=None, ge=10, le=140)
    """Draw levels against the window's own smooth envelope, with this much from black to white."""
    colour_map: Literal["none", "jet"] = "none"

    def image_shape(self, planes: int = 1) -> tuple[int, int, int]:
        return self.height, self.width, planes * (1 if self.colour_map == "none" else 3)


def scale_to_peak(power: Floats, range_db: float) -> Floats:
    """Map each window's power `[n, ...]` to 1 at its peak and 0 from `range_db` below. Silence is all 0."""
    peaks = power.max(axis=tuple(range(1, power.ndim)), keepdims=True)
    floors = np.maximum(peaks * np.float32(10 ** (-range_db / 10)), TINY_POWER)
    levels: Floats = np.maximum(power, floors)
    levels /= floors
    np.log(levels, out=levels)
    levels *= np.float32(10 / np.log(10) / range_db)
    return levels


def flatten_envelope(levels: Floats, gain: float) -> Floats:
    """Redraw `[n, frames, rows, planes]` against each row's mean, smoothed over rows, so that only shapes are left."""
    count, frames, rows, planes = levels.shape
    means = np.full(frames, 1 / frames, np.float32) @ levels.reshape(count, frames, -1)
    envelopes = _smoothing_matrix(rows) @ means.reshape(count, rows, planes)
    flat: Floats = np.subtract(levels, envelopes[:, None] - np.float32(ENVELOPE_GREY / gain))
    flat *= np.float32(gain)
    return flat.clip(0, 1, out=flat)


def render(levels: Floats, parameters: ImageParameters) -> Images:
    """Turn `[n, frames, rows, planes]` in [0, 1] into `[n, height, width, planes or colours]`."""
    count, frames, rows, planes = levels.shape
    if parameters.contrast_db:
        levels = flatten_envelope(levels, parameters.range_db / parameters.contrast_db)
    if frames != parameters.width:
        levels = resize_matrix(frames, parameters.width) @ levels.reshape(count, frames, -1)
        levels = levels.reshape(count, parameters.width, rows, planes)
    if rows != parameters.height:
        levels = (levels.swapaxes(2, 3) @ resize_matrix(rows, parameters.height).T).swapaxes(2, 3)
    grey = (levels * np.float32(255) + np.float32(0.5)).astype(np.uint8)
    if parameters.colour_map == "jet":
        grey = _jet()[grey].reshape(*grey.shape[:3], -1)
    # Moving whole pixels is several times quicker than moving their planes one by one.
    pixels = np.ascontiguousarray(grey).view(f"V{grey.shape[3]}")
    return np.ascontiguousarray(pixels.swapaxes(1, 2)).view(np.uint8)


@functools.cache
def resize_matrix(old_size: int, new_size: int) -> Floats:
    """Return `[new_size, old_size]`: linear interpolation, widened when shrinking so that nothing is skipped."""
    step = old_size / new_size
    centres = (np.arange(new_size) + 0.5) * step - 0.5
    weights = np.maximum(0, 1 - np.abs(np.arange(old_size) - centres[:, None]) / max(1, step))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


@functools.cache
def _smoothing_matrix(rows: int) -> Floats:
    """Return `[rows, rows]`: a moving mean, which repeats the first and last rows past the edges."""
    reach = round(rows * ENVELOPE_SHARE / 2)
    neighbours = (np.arange(rows)[:, None] + np.arange(-reach, reach + 1)).clip(0, rows - 1)
    counts = np.array([np.bincount(each, minlength=rows) for each in neighbours])
    return np.asarray(counts / neighbours.shape[1], np.float32)


@functools.cache
def _jet() -> Images:
    """Blue through green to red: the paper calls a bird's call "the redder region"."""
    ramps = 1.5 - np.abs(4 * np.linspace(0, 1, 256)[:, None] - np.array([3, 2, 1]))
    return np.asarray(np.rint(255 * ramps.clip(0, 1)), np.uint8)
