"""What a spectrogram plugin must provide."""

from abc import ABC, abstractmethod
from typing import ClassVar, Generic, TypeVar

from pydantic import BaseModel

from birdfuse.records import Floats, Images

ParametersT = TypeVar("ParametersT", bound=BaseModel)


class Spectrogram(ABC, Generic[ParametersT]):
    """Draws windows of sound as images. Register a subclass under the entry-point group `birdfuse.spectrograms`."""

    name: ClassVar[str]
    """The same as the entry point's name."""
    version: ClassVar[str]
    Parameters: ClassVar[type[BaseModel]]
    """Every field needs a default that works at 24 kHz."""

    def __init__(self, parameters: ParametersT, rate_hz: int, window_samples: int) -> None:
        """Subclasses build their filters here, and raise `ValueError` for parameters that cannot work."""
        self.parameters = parameters
        self.rate_hz = rate_hz
        self.window_samples = window_samples

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int, int]:
        """One image's height (frequency, lowest first), width (time) and planes."""

    @abstractmethod
    def __call__(self, sound: Floats) -> Images:
        """Draw `[n, window_samples]` in [-1, 1] as `[n, *shape]`, for n of 1 or more.

        A window's image must not depend on the others in the batch, and `sound` must not be changed.
        """
