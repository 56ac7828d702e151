"""Per-channel energy normalisation (PCEN): each mel band over its own recent level, so steady noise fades."""

import numpy as np
from pydantic import Field

from birdfuse.records import Floats, Images
from birdfuse.spectrograms import Spectrogram
from birdfuse.spectrograms.fourier import FourierParameters, FrameTransform, cut_frames, mel_bank
from birdfuse.spectrograms.imaging import TINY_POWER, render


class PcenParameters(FourierParameters):
    smoothing: float = Field(default=0.05, gt=0, le=1)
    """How far a band's level moves towards each new frame."""
    gain: float = Field(default=0.8, ge=0, le=1)
    bias: float = Field(default=2, gt=0)
    power: float = Field(default=0.25, gt=0, le=1)


class Pcen(Spectrogram[PcenParameters]):
    """Mel bands with per-channel energy normalisation."""

    name = "pcen"
    version = "1"
    Parameters = PcenParameters

    def __init__(self, parameters: PcenParameters, rate_hz: int, window_samples: int) -> None:
        super().__init__(parameters, rate_hz, window_samples)
        frame_samples, fft_size = parameters.sizes(rate_hz, window_samples)
        bank = mel_bank(parameters.height, parameters.low_hz, parameters.high_hz, fft_size, rate_hz)
        self._transform = FrameTransform(frame_samples, fft_size, parameters.taper, bank)
        self._hop_samples = round(parameters.hop_s * rate_hz) if parameters.hop_s else None
        self.floor = 10 ** (-parameters.range_db / 10)

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.parameters.image_shape()

    def __call__(self, sound: Floats) -> Images:
        frames = cut_frames(sound, self._transform.frame_samples, self.parameters.width, self._hop_samples)
        levels = self.normalise(_over_peak(self._transform(frames)))
        return render(_over_peak(levels)[..., None], self.parameters)

    def normalise(self, energy: Floats) -> Floats:
        """Apply PCEN along the frames of `[n, frames, bands]`."""
        settings = self.parameters
        recent = np.empty_like(energy)
        # A window is too short for the filter to settle, so it starts at each band's median.
        level = np.median(energy, axis=1)
        for frame in range(energy.shape[1]):
            level += settings.smoothing * (energy[:, frame] - level)
            recent[:, frame] = level
        gained = energy / (self.floor + recent) ** settings.gain
        # (gained + bias) ** power - bias ** power, in a form that keeps silence at exactly 0.
        levels: Floats = settings.bias**settings.power * np.expm1(settings.power * np.log1p(gained / settings.bias))
        return levels


def _over_peak(values: Floats) -> Floats:
    scaled: Floats = values / np.maximum(values.max(axis=(1, 2), keepdims=True), TINY_POWER)
    return scaled
