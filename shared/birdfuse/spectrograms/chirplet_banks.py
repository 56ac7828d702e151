"""Two banks of chirplets. Each builds a function from `[n, samples]` to power `[n, frames, rows, planes]`."""

from collections.abc import Callable
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from birdfuse.records import Floats, Record
from birdfuse.spectrograms.fourier import check_band, cut_frames, mel_spaced_hz


class SweepBank(Record):
    """Complex chirplets of one length, tried only where the image has a column: one matrix product."""

    kind: Literal["sweeps"] = "sweeps"
    frame_s: float = Field(default=0.01, ge=0.002, le=0.1)
    sweeps_octaves: tuple[Annotated[float, Field(ge=-2, le=2)], ...] = Field((-0.3, 0.3), min_length=1, max_length=8)
    """How far the pitch moves in one frame, for each plane."""
    low_hz: float = Field(default=250, gt=0)
    high_hz: float = Field(default=10_500, gt=0)

    @property
    def planes(self) -> int:
        return len(self.sweeps_octaves)

    def chirplets(self, rate_hz: int, rows: int) -> NDArray[np.complex128]:
        """Return `[samples, rows, planes]`: Hann-tapered exponential sweeps through mel-spaced centres."""
        samples = round(self.frame_s * rate_hz)
        position = (np.arange(samples)[:, None, None] + 0.5) / samples - 0.5
        growth = np.log(2) * np.array(self.sweeps_octaves)
        swept = np.where(growth == 0, position, np.expm1(growth * position) / np.where(growth == 0, 1, growth))
        cycles = mel_spaced_hz(self.low_hz, self.high_hz, rows)[:, None] * samples / rate_hz * swept
        return np.asarray(np.cos(np.pi * position) ** 2 * np.exp(2j * np.pi * cycles))

    def build(self, rate_hz: int, window_samples: int, rows: int, columns: int) -> Callable[[Floats], Floats]:
        check_band(self.low_hz, self.high_hz, rate_hz)
        chirplets = self.chirplets(rate_hz, rows).reshape(-1, rows * self.planes)
        if len(chirplets) > window_samples:
            raise ValueError("frame_s is longer than the window")
        real, imaginary = (np.ascontiguousarray(part, np.float32) for part in (chirplets.real, chirplets.imag))

        def power(sound: Floats) -> Floats:
            frames = np.ascontiguousarray(cut_frames(sound, len(chirplets), columns))
            in_phase, quadrature = frames @ real, frames @ imaginary
            np.square(in_phase, out=in_phase)
            in_phase += np.square(quadrature, out=quadrature)
            return np.reshape(in_phase, (len(sound), -1, rows, self.planes))

        return power


class FastChirpletBank(Record):
    """The paper's fast chirplet transform: real one-octave rising sweeps, rectified and smoothed."""

    kind: Literal["fast-chirplet"] = "fast-chirplet"
    octaves: int = Field(default=5, ge=1, le=10)
    per_octave: int = Field(default=10, ge=1, le=48)
    longest_s: float = Field(default=0.1, ge=0.01, le=1)
    smoothing: float = Field(default=0.001, ge=0.0001, le=0.05)
    """The width of the Gaussian low-pass, in cycles per sample. Frames are `0.1 / smoothing` samples apart."""

    @property
    def planes(self) -> int:
        return 1

    def chirplets(self, rate_hz: int) -> list[NDArray[np.float64]]:
        """Return the filters, lowest first."""
        scales = 2 ** (1 + np.arange(self.octaves * self.per_octave) / self.per_octave)
        filters = []
        for start_hz, duration_s in zip(rate_hz / scales[::-1] / 2, 2 * self.longest_s / scales, strict=True):
            times_s = np.linspace(0, duration_s, int(rate_hz * duration_s))
            cycles = start_hz * duration_s * (2 ** (times_s / duration_s) - 1) / np.log(2)
            filters.append(np.cos(2 * np.pi * cycles) * np.hanning(len(times_s)) ** 2)
        return filters

    def build(self, rate_hz: int, window_samples: int, rows: int, columns: int) -> Callable[[Floats], Floats]:
        chirplets = self.chirplets(rate_hz)
        # Room for the longest filter's tails and the smoothing's, so that nothing wraps round.
        size = 1 << int(window_samples + len(chirplets[0]) + 2 / self.smoothing).bit_length()
        centred = [np.roll(np.pad(each, (0, size - len(each))), -((len(each) - 1) // 2)) for each in chirplets]
        responses = np.fft.rfft(centred).astype(np.complex64)
        kept_bins = int(5 * self.smoothing * size)
        low_pass = np.exp(-0.5 * (np.arange(kept_bins) / (self.smoothing * size)) ** 2).astype(np.float32)
        frames = max(1, 2 * kept_bins * window_samples // size)

        def power(sound: Floats) -> Floats:
            envelopes = np.empty((len(sound), frames, len(chirplets), 1), np.float32)
            for envelope, spectrum in zip(envelopes, np.fft.rfft(sound, size), strict=True):
                rectified = np.abs(np.fft.irfft(responses * spectrum, size))
                smooth = np.fft.irfft(np.fft.rfft(rectified)[:, :kept_bins] * low_pass, 2 * kept_bins)
                envelope[..., 0] = smooth[:, :frames].T * np.float32(2 * kept_bins / size)
            return np.square(envelopes)

        return power
