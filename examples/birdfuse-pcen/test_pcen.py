"""Install this package, pytest and librosa; then run `pytest` here."""

import librosa
import numpy as np
from birdfuse_pcen import Pcen, PcenParameters

from birdfuse.spectrograms.testing import PluginContract


class TestPcen(PluginContract):
    plugin_name = "pcen"


def test_agrees_with_librosa():
    settings = PcenParameters()
    plugin = Pcen(settings, 24_000, 7200)
    energy = np.random.default_rng(0).random((32, 64), np.float32) ** 4
    start = (1 - settings.smoothing) * np.median(energy, axis=0, keepdims=True)
    shared = settings.model_dump(include={"gain", "bias", "power"})
    expected = librosa.pcen(energy, b=settings.smoothing, eps=plugin.floor, zi=start, axis=0, **shared)
    np.testing.assert_allclose(plugin.normalise(energy[None])[0], expected, atol=1e-5)
