"""The plugin contract as a pytest suite, for the built-in plugins and for yours. See docs/plugins.md."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ClassVar

import numpy as np
import pytest

from birdfuse.errors import PluginError
from birdfuse.models.channel import TOLERANCE, Channel, probe_signal
from birdfuse.recipes import ChannelRecipe, Recipe, load_recipe
from birdfuse.records import Floats, Images
from birdfuse.spectrograms import Spectrogram, create_plugin


class PluginContract:
    """Subclass this as `Test...` and set `plugin_name`. The plugin must be installed."""

    plugin_name: ClassVar[str]
    parameters: ClassVar[Mapping[str, object]] = {}
    recipe_name: ClassVar[str] = "default"
    """A shipped recipe or a TOML file; it gives the rate and the window."""

    @pytest.fixture
    def recipe(self) -> Recipe:
        return load_recipe(self.recipe_name)

    @pytest.fixture
    def plugin(self, recipe: Recipe) -> Spectrogram[Any]:
        return create_plugin(self.plugin_name, self.parameters, recipe.rate_hz, recipe.window_samples)

    @pytest.fixture
    def sound(self, recipe: Recipe) -> Floats:
        """Sweeps, loud noise, faint noise, a click, a clipped tone, a constant, and silence."""
        step = np.arange(recipe.window_samples)
        noise = np.random.default_rng(0).uniform(-1, 1, len(step))
        rows = [probe_signal(len(step))[0], noise, noise * 1e-4, step == 0, np.sign(np.sin(step)), step >= 0, step < 0]
        return np.array(rows, np.float32)

    def test_name_can_name_a_channel_and_version_is_text(self, plugin: Spectrogram[Any]) -> None:
        ChannelRecipe(plugin=plugin.name)
        assert isinstance(plugin.version, str), "version must be a string"

    def test_default_parameters_work(self) -> None:
        recipe = load_recipe()
        Channel.describe(create_plugin(self.plugin_name, {}, recipe.rate_hz, recipe.window_samples))

    def test_a_misspelt_parameter_is_refused(self, recipe: Recipe) -> None:
        with pytest.raises(PluginError, match="no_such_parameter"):
            create_plugin(self.plugin_name, {"no_such_parameter": 1}, recipe.rate_hz, recipe.window_samples)

    def test_draws_uint8_in_its_shape(self, plugin: Spectrogram[Any], sound: Floats) -> None:
        for count in (1, len(sound)):
            images = plugin(sound[:count])
            assert images.dtype == np.uint8, f"the images are {images.dtype}"
            assert images.shape == (count, *plugin.shape), f"the images have the shape {images.shape}"

    def test_no_sound_gives_nan_or_infinity(self, plugin: Spectrogram[Any], sound: Floats) -> None:
        with np.errstate(divide="raise", invalid="raise", over="raise"):
            plugin(sound)

    def test_leaves_the_sound_unchanged(self, plugin: Spectrogram[Any], sound: Floats) -> None:
        before = sound.copy()
        plugin(sound)
        assert np.array_equal(sound, before), "the plugin wrote to its input"

    def test_keeps_nothing_between_calls(self, plugin: Spectrogram[Any], sound: Floats) -> None:
        images = plugin(sound)
        first = images.copy()
        plugin(sound[::-1].copy())
        assert np.array_equal(images, first), "a later call overwrote an earlier call's images"
        with ThreadPoolExecutor(2) as threads:
            for again in threads.map(plugin, [sound, sound]):
                assert np.array_equal(again, first), "the same sound gave other images"

    def test_a_window_does_not_depend_on_its_batch(self, plugin: Spectrogram[Any], sound: Floats) -> None:
        # Transforms of a constant or a click are rounding error in places, which any change of order alters.
        alone = np.concatenate([plugin(window[None]) for window in sound[:3]])
        tolerance = TOLERANCE.get(str(self.parameters.get("colour_map")), 1)
        assert _difference(alone, plugin(sound)[:3]).max() <= tolerance, "other windows changed a window's image"

    def test_shows_pitch_and_time(self, plugin: Spectrogram[Any]) -> None:
        time_s = np.arange(plugin.window_samples) / plugin.rate_hz
        early = time_s < time_s[-1] / 2
        notes = [np.sin(2 * np.pi * hz * time_s) * when for hz, when in ((2000, early), (5000, early), (2000, ~early))]
        low, high, late = plugin(np.array(notes, np.float32))
        assert _difference(low, high).max() > 16, "notes at 2 and 5 kHz look the same"
        assert _difference(low, late).max() > 16, "an early and a late note look the same"

    def test_a_stored_channel_reopens(self, plugin: Spectrogram[Any], recipe: Recipe) -> None:
        stored = Channel.model_validate_json(Channel.describe(plugin).model_dump_json())
        assert stored.open(recipe).parameters == plugin.parameters, "the parameters do not survive JSON"


def _difference(first: Images, second: Images) -> Images:
    return np.maximum(first, second) - np.minimum(first, second)
