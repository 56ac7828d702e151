"""The chirplet transform: how well the sound matches short sweeps of pitch."""

from pydantic import Field

from birdfuse.records import Floats, Images
from birdfuse.spectrograms.chirplet_banks import FastChirpletBank, SweepBank
from birdfuse.spectrograms.contract import Spectrogram
from birdfuse.spectrograms.imaging import ImageParameters, render, scale_to_peak


class ChirpletParameters(ImageParameters):
    bank: SweepBank | FastChirpletBank = Field(default=SweepBank(), discriminator="kind")


class Chirplet(Spectrogram[ChirpletParameters]):
    """Chirplet transform: falling and rising sweeps."""

    name = "chirplet"
    version = "1"
    Parameters = ChirpletParameters

    def __init__(self, parameters: ChirpletParameters, rate_hz: int, window_samples: int) -> None:
        super().__init__(parameters, rate_hz, window_samples)
        self.power = parameters.bank.build(rate_hz, window_samples, parameters.height, parameters.width)

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.parameters.image_shape(self.parameters.bank.planes)

    def __call__(self, sound: Floats) -> Images:
        return render(scale_to_peak(self.power(sound), self.parameters.range_db), self.parameters)
