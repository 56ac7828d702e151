"""The built-in plugins keep the contract, and the contract catches plugins that do not."""

import inspect

import numpy as np
import pytest

from birdfuse.recipes import load_recipe
from birdfuse.spectrograms.fourier import FourierParameters
from birdfuse.spectrograms.stft import Stft
from birdfuse.spectrograms.testing import PluginContract


def shipped(recipe_name, plugin_name):
    return next(channel.parameters for channel in load_recipe(recipe_name).channels if channel.plugin == plugin_name)


class TestStft(PluginContract):
    plugin_name, parameters = "stft", shipped("default", "stft")


class TestMel(PluginContract):
    plugin_name, parameters = "mel", shipped("default", "mel")


class TestChirplet(PluginContract):
    plugin_name, parameters = "chirplet", shipped("default", "chirplet")


class TestPaperStft(TestStft):
    recipe_name, parameters = "paper", shipped("paper", "stft")


class TestPaperMel(TestMel):
    recipe_name, parameters = "paper", shipped("paper", "mel")


class TestPaperChirplet(TestChirplet):
    recipe_name, parameters = "paper", shipped("paper", "chirplet")


FAULTS = {
    "test_draws_uint8_in_its_shape": lambda images, sound: images / 255,
    "test_no_sound_gives_nan_or_infinity": lambda images, sound: (np.log(sound**2), images)[1],
    "test_leaves_the_sound_unchanged": lambda images, sound: (sound.fill(0), images)[1],
    "test_keeps_nothing_between_calls": lambda images, sound: np.random.default_rng().permuted(images),
    "test_a_window_does_not_depend_on_its_batch": lambda images, sound: images - images.min(axis=0),
    "test_shows_pitch_and_time": lambda images, sound: np.zeros_like(images),
}


@pytest.mark.parametrize("check_name", FAULTS)
def test_the_contract_catches_a_faulty_plugin(check_name):
    class Faulty(Stft):
        def __call__(self, sound):
            return FAULTS[check_name](super().__call__(sound), sound)

    sound = np.random.default_rng(0).uniform(-1, 1, (4, 7200)).astype(np.float32)
    sound[-1] = 0
    check = getattr(PluginContract(), check_name)
    extra = [sound] if "sound" in inspect.signature(check).parameters else []
    check(Stft(FourierParameters(), 24_000, 7200), *extra)
    with pytest.raises((AssertionError, FloatingPointError)):
        check(Faulty(FourierParameters(), 24_000, 7200), *extra)
