"""Makes each clip sound as if recorded somewhere else. It works on spectra, where each change is one product."""

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from birdfuse.recipes import Recipe
from birdfuse.recipes.records import Augmentation
from birdfuse.records import Floats, Windows

Spectra = NDArray[np.complex64]

CLIPS_PER_SPEED = 16
ECHOES = 128
EQUALISER_TERMS = 6
HIGHEST_SNR_DB = 22
LOW_PASS_SHARE = 0.08
STRANGER_SPEEDS = ((0.6, 0.75), (1.33, 1.45))


class Augmenter:
    def __init__(self, recipe: Recipe, settings: Augmentation, rng: np.random.Generator) -> None:
        self.settings = settings
        self._size, self._rate_hz = recipe.window_samples, recipe.rate_hz
        lengths = range(self._size // 2, 2 * self._size, 8)
        self._fast_lengths = np.unique([scipy.fft.next_fast_len(length, real=True) for length in lengths])
        self._position = np.linspace(0, 1, self._size // 2 + 1, dtype=np.float32)
        terms = np.arange(1, EQUALISER_TERMS + 1, dtype=np.float32)[:, None]
        # One gain for each bin's real part, and the same for its imaginary part.
        self._curves = np.repeat(np.cos(np.pi * terms * np.sqrt(self._position)) / np.sqrt(terms), 2, axis=1)
        times_s = np.arange(self._size) / self._rate_hz
        tails = rng.standard_normal((ECHOES, self._size)) * np.exp(-times_s / rng.uniform(0.015, 0.12, (ECHOES, 1)))
        tails *= 10 ** rng.uniform(-0.8, 0.2, (ECHOES, 1)) / np.linalg.norm(tails, axis=1, keepdims=True)
        self._echoes = (1 + scipy.fft.rfft(tails)).astype(np.complex64)

    def spectra(
        self,
        clips: Windows,
        rng: np.random.Generator,
        strengths: NDArray[np.float64] | float = 1.0,
        strangers: NDArray[np.bool_] | None = None,
    ) -> Spectra:
        """Shift each clip, then speed it up or down, colour it and echo it, by its share of the recipe's amounts.

        Strangers change so much that they are another bird.
        """
        settings = self.settings
        # Clips share a few speeds, since an FFT of many rows at once is several times cheaper.
        changes = settings.speed_change * rng.uniform(-1, 1, 1 + len(clips) // CLIPS_PER_SPEED)
        speeds = 1 + strengths * changes[np.arange(len(clips)) % len(changes)]
        if strangers is not None:
            speeds[strangers] = rng.uniform(*rng.choice(STRANGER_SPEEDS))
        shifts = np.rint(settings.jitter_s * self._rate_hz * rng.uniform(-1, 1, len(clips))).astype(int)
        spectra = np.zeros((len(clips), len(self._position)), np.complex64)
        for speed in np.unique(speeds).tolist():
            # The spectrum of a longer stretch, read as a window's, is that stretch played faster.
            length = min(clips.shape[1], self._fast_lengths[np.abs(self._fast_lengths - self._size * speed).argmin()])
            rows, spare = np.flatnonzero(speeds == speed), clips.shape[1] - length
            stretches = sliding_window_view(clips, length, axis=1)[rows, np.clip(spare // 2 + shifts[rows], 0, spare)]
            stretched = scipy.fft.rfft(stretches.astype(np.float32))[:, : spectra.shape[1]]
            spectra[rows, : stretched.shape[1]] = stretched
        depths = strengths * rng.uniform(-1, 1, (EQUALISER_TERMS, len(clips))) * settings.equaliser_db * np.log(10) / 20
        parts = spectra.view(np.float32)
        parts *= np.exp(depths.T.astype(np.float32) @ self._curves)
        echoed = rng.random(len(clips)) < strengths * settings.echo_share
        spectra[echoed] *= self._echoes[rng.integers(ECHOES, size=echoed.sum())]
        parts *= 1 / (np.sqrt(np.vecdot(parts, parts))[:, None] + np.float32(1e-9))
        return spectra

    def second_birds(self, clips: Windows, rng: np.random.Generator, strengths: NDArray[np.float64]) -> Spectra:
        return _quieter(self.spectra(clips, rng, strengths), rng.uniform(-3, 9, len(clips)))

    def noise(self, clips: Windows, rng: np.random.Generator) -> Spectra:
        return _quieter(self.spectra(clips, rng), rng.uniform(self.settings.lowest_snr_db, HIGHEST_SNR_DB, len(clips)))

    def sound(self, spectra: Spectra, rng: np.random.Generator) -> Floats:
        """Return the windows, a few of them as if from a recorder with a lower sample rate."""
        for row in np.flatnonzero(rng.random(len(spectra)) < LOW_PASS_SHARE):
            spectra[row, int(rng.uniform(0.6, 0.9) * spectra.shape[1]) :] = 0
        return np.asarray(scipy.fft.irfft(spectra, self._size))


def _quieter(spectra: Spectra, by_db: NDArray[np.float64]) -> Spectra:
    spectra.view(np.float32)[:] *= (10 ** (-by_db[:, None] / 20)).astype(np.float32)
    return spectra
