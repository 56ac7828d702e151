"""The short-time Fourier transform, on a linear frequency axis."""

import numpy as np

from birdfuse.records import Floats, Images
from birdfuse.spectrograms.contract import Spectrogram
from birdfuse.spectrograms.fourier import FourierParameters, FrameTransform, cut_frames
from birdfuse.spectrograms.imaging import render, resize_matrix, scale_to_peak


class Stft(Spectrogram[FourierParameters]):
    """Short-time Fourier transform: linear frequency."""

    name = "stft"
    version = "1"
    Parameters = FourierParameters

    def __init__(self, parameters: FourierParameters, rate_hz: int, window_samples: int) -> None:
        super().__init__(parameters, rate_hz, window_samples)
        frame_samples, fft_size = parameters.sizes(rate_hz, window_samples)
        self._hop_samples = round(parameters.hop_s * rate_hz) if parameters.hop_s else None
        self._transform = FrameTransform(frame_samples, fft_size, parameters.taper, self._bank(fft_size))

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.parameters.image_shape()

    def power(self, sound: Floats) -> Floats:
        """Return `[n, frames, rows]`."""
        frame_samples = self._transform.frame_samples
        return self._transform(cut_frames(sound, frame_samples, self.parameters.width, self._hop_samples))

    def __call__(self, sound: Floats) -> Images:
        return render(scale_to_peak(self.power(sound), self.parameters.range_db)[..., None], self.parameters)

    def _bank(self, fft_size: int) -> Floats:
        bins_hz = np.fft.rfftfreq(fft_size, 1 / self.rate_hz)
        kept = (bins_hz >= self.parameters.low_hz) & (bins_hz <= self.parameters.high_hz)
        if not kept.any():
            raise ValueError("no FFT bin lies between low_hz and high_hz")
        bank = np.zeros((self.parameters.height, len(bins_hz)), np.float32)
        bank[:, kept] = resize_matrix(int(kept.sum()), self.parameters.height)
        return bank
