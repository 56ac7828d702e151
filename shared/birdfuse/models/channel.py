"""One of a model's inputs, and the proof that a plugin still draws it the same way."""

import base64
import math
import zlib
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from birdfuse.errors import PluginError
from birdfuse.recipes import ChannelRecipe, Recipe
from birdfuse.records import Floats, Images
from birdfuse.spectrograms import Spectrogram, create_plugin

# One grey level moves a colour of the jet map by up to four.
TOLERANCE = {"none": 1, "jet": 4}
Side = Annotated[int, Field(ge=1, le=1024)]


class Channel(ChannelRecipe):
    version: str
    shape: tuple[Side, Side, Annotated[int, Field(ge=1, le=64)]]
    probe: str
    """The plugin's image of `probe_signal`: bytes in row order, zlib, then base64."""

    @classmethod
    def describe(cls, plugin: Spectrogram[Any]) -> "Channel":
        image = plugin(probe_signal(plugin.window_samples))
        if image.dtype != np.uint8 or image.shape != (1, *plugin.shape):
            raise PluginError(
                f"spectrogram plugin {plugin.name!r} drew {image.dtype} {image.shape[1:]}, not uint8 {plugin.shape}"
            )
        return cls(
            plugin=plugin.name,
            parameters=plugin.parameters.model_dump(mode="json"),
            version=plugin.version,
            shape=plugin.shape,
            probe=base64.b64encode(zlib.compress(image.tobytes())).decode("ascii"),
        )

    def open(self, recipe: Recipe) -> Spectrogram[Any]:
        """Build the installed plugin, or raise `PluginError` if it draws otherwise than the model learned."""
        plugin = create_plugin(self.plugin, self.parameters, recipe.rate_hz, recipe.window_samples)
        if not self.draws_like(Channel.describe(plugin)):
            raise PluginError(
                f"spectrogram plugin {self.plugin!r} version {plugin.version} does not draw what the model learned "
                f"from version {self.version}; install that version, or train again"
            )
        return plugin

    def draws_like(self, other: "Channel") -> bool:
        if (self.plugin, self.shape) != (other.plugin, other.shape):
            return False
        tolerance = TOLERANCE.get(str(self.parameters.get("colour_map")), 1)
        return bool(np.abs(self._probe_image().astype(int) - other._probe_image()).max() <= tolerance)

    def _probe_image(self) -> Images:
        pixels = zlib.decompressobj().decompress(base64.b64decode(self.probe), math.prod(self.shape))
        return np.frombuffer(pixels, np.uint8).reshape(self.shape)

    @model_validator(mode="after")
    def _check_probe(self) -> Self:
        try:
            self._probe_image()
        except (ValueError, zlib.error) as error:
            raise ValueError(f"the probe image is damaged: {error}") from error
        return self


def probe_signal(samples: int) -> Floats:
    """Return `[1, samples]`: two crossing sweeps, a click and hiss. Stored models depend on every value."""
    step = np.arange(samples)
    rising = np.sin(2 * np.pi * (0.01 * step + 0.2 * step**2 / samples))
    falling = np.sin(2 * np.pi * (0.3 * step - 0.125 * step**2 / samples)) * np.sin(3 * np.pi * step / samples)
    hiss = (step**2 * 7919 + step * 104_729) % 65_521 / 65_521 - 0.5
    return np.array([0.45 * rising + 0.15 * falling + 0.03 * hiss + 0.35 * (step == samples // 3)], np.float32)
