"""Frames, their power spectra and filter banks: what the STFT, mel and segmenter share."""

from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from pydantic import Field

from birdfuse.records import Floats
from birdfuse.spectrograms.imaging import ImageParameters

Taper = Literal["hann", "hamming"]
RUN_BANDS = 24


class FourierParameters(ImageParameters):
    frame_s: float = Field(default=0.02133, ge=0.001, le=0.5)
    hop_s: float | None = Field(default=None, ge=0.0005, le=0.5)
    """None spreads `width` frames over the window."""
    fft_size: int | None = Field(default=None, ge=8, le=65536)
    """None is the frame's own length."""
    taper: Taper = "hann"
    low_hz: float = Field(default=150, ge=0)
    high_hz: float = Field(default=11_000, gt=0)

    def sizes(self, rate_hz: int, window_samples: int) -> tuple[int, int]:
        """Return the frame's length and the FFT's."""
        frame_samples = round(self.frame_s * rate_hz)
        check_band(self.low_hz, self.high_hz, rate_hz)
        if frame_samples > min(window_samples, self.fft_size or frame_samples):
            raise ValueError("frame_s is longer than the window or than fft_size")
        return frame_samples, self.fft_size or frame_samples


class FrameTransform:
    """The power of tapered frames, summed into bands by `bank`, which is `[bands, fft_size // 2 + 1]`."""

    def __init__(self, frame_samples: int, fft_size: int, taper: Taper, bank: Floats) -> None:
        self.frame_samples, self._fft_size = frame_samples, fft_size
        self._taper = {"hann": np.hanning, "hamming": np.hamming}[taper](frame_samples + 1)[:-1].astype(np.float32)
        # Each bin's real and imaginary parts lie side by side, so the bank sums their squares as well.
        weights = np.repeat(bank.T, 2, axis=0) * np.float32(fft_size**2)
        # A bank is nearly all zeros, so each run of bands reads only the bins that it covers.
        self._runs = []
        for bands in np.array_split(weights, max(1, len(bank) // RUN_BANDS), axis=1):
            used = np.flatnonzero(bands.any(axis=1))
            bins = slice(used.min(initial=len(bands)), used.max(initial=0) + 1)
            self._runs.append((bins, np.ascontiguousarray(bands[bins])))

    def __call__(self, frames: Floats) -> Floats:
        """Turn `[..., frames, frame_samples]` into `[..., frames, bands]`."""
        # Unless asked to normalise, which the bank undoes, NumPy works in float64.
        parts = np.fft.rfft(frames * self._taper, self._fft_size, norm="forward").view(np.float32)
        np.square(parts, out=parts)
        return np.concatenate([parts[..., bins] @ weights for bins, weights in self._runs], axis=-1)


def cut_frames(sound: Floats, frame_samples: int, count: int, hop_samples: int | None = None) -> Floats:
    """View `[n, samples]` as `[n, frames, frame_samples]`: every hop, or else `count` frames about the middle."""
    frames = sliding_window_view(sound, frame_samples, axis=1)
    if hop_samples:
        return frames[:, ::hop_samples]
    hop_samples = max(1, (frames.shape[1] - 1) // (count - 1))
    spare = max(0, frames.shape[1] - 1 - hop_samples * (count - 1))
    return frames[:, spare // 2 :: hop_samples][:, :count]


def check_band(low_hz: float, high_hz: float, rate_hz: int) -> None:
    if not low_hz < high_hz <= rate_hz / 2:
        raise ValueError(f"high_hz must be above low_hz, and at most half the rate ({rate_hz / 2:g} Hz)")


def mel_spaced_hz(low_hz: float, high_hz: float, count: int) -> NDArray[np.float64]:
    """Frequencies evenly spaced on HTK's mel scale, `2595 log10(1 + f / 700)`."""
    return np.geomspace(700 + low_hz, 700 + high_hz, count) - 700


def triangle_bank(edges_hz: NDArray[np.float64], fft_size: int, rate_hz: int) -> Floats:
    """Triangles of height 1, `[len(edges_hz) - 2, bins]`, each reaching its neighbours' centres."""
    bins_hz = np.fft.rfftfreq(fft_size, 1 / rate_hz)
    corners = sliding_window_view(edges_hz, 3)
    return np.array([np.interp(bins_hz, corner, (0, 1, 0)) for corner in corners], np.float32)


def mel_bank(bands: int, low_hz: float, high_hz: float, fft_size: int, rate_hz: int) -> Floats:
    return triangle_bank(mel_spaced_hz(low_hz, high_hz, bands + 2), fft_size, rate_hz)
