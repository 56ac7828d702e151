"""Log-mel bands, or the paper's mel-frequency cepstral coefficients."""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from birdfuse.records import Floats, Images
from birdfuse.spectrograms.fourier import FourierParameters, mel_bank
from birdfuse.spectrograms.imaging import render, scale_to_peak
from birdfuse.spectrograms.stft import Stft


class MelParameters(FourierParameters):
    bands: int | None = Field(default=None, ge=8, le=512)
    """None is one band per image row."""
    mfccs: int | None = Field(default=None, ge=3)
    """Take this many cepstral coefficients and drop the first. None draws the bands themselves."""

    @model_validator(mode="after")
    def _check_enough_bands(self) -> Self:
        if self.mfccs and self.mfccs > (self.bands or self.height):
            raise ValueError("mfccs cannot exceed bands")
        return self


class Mel(Stft):
    """Log-mel bands, or MFCCs."""

    name = "mel"
    version = "1"
    Parameters = MelParameters
    parameters: MelParameters

    def cepstra(self, sound: Floats) -> Floats:
        """Return `[n, frames, mfccs - 1]`: the orthonormal DCT-II of the bands in dB."""
        levels_db = scale_to_peak(self.power(sound), self.parameters.range_db) * np.float32(self.parameters.range_db)
        bands = levels_db.shape[2]
        angles = np.pi / bands * np.outer(np.arange(bands) + 0.5, np.arange(1, self.parameters.mfccs or bands))
        cepstra: Floats = levels_db @ (np.sqrt(2 / bands) * np.cos(angles)).astype(np.float32)
        return cepstra

    def __call__(self, sound: Floats) -> Images:
        if self.parameters.mfccs is None:
            return super().__call__(sound)
        cepstra = self.cepstra(sound)
        cepstra -= cepstra.min(axis=(1, 2), keepdims=True)
        cepstra /= np.maximum(cepstra.max(axis=(1, 2), keepdims=True), np.float32(1e-3))
        return render(cepstra[..., None], self.parameters)

    def _bank(self, fft_size: int) -> Floats:
        bands = self.parameters.bands or self.parameters.height
        return mel_bank(bands, self.parameters.low_hz, self.parameters.high_hz, fft_size, self.rate_hz)
