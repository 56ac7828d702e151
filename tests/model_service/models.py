"""Model folders for tests."""

import functools
import shutil

from birdfuse.models import Channel, Manifest, Model
from birdfuse.models.bundle import ONNX_FILES, WEIGHTS_FILE
from birdfuse.models.manifest import Figures
from birdfuse.recipes import load_recipe
from birdfuse.species import Species
from birdfuse.spectrograms import create_plugin


@functools.cache
def _channel():
    return Channel.describe(create_plugin("mel", {}, 24_000, 7200))


def manifest(species=("Aus bus",), trained_on=(), seed=0):
    return Manifest(
        species=[Species(scientific_name=name) for name in species],
        hidden_classes=(),
        recipe=load_recipe(),
        channels=[_channel()],
        threshold=0.5,
        licence="",
        seed=seed,
        validation=Figures(recordings=0, map=None, cmap=None, species=()),
        thin_species=(),
        trained_on=trained_on,
        checksums={},
    )


def hollow_model(folder, seed=0):
    """It passes `Model.load`, but holds no networks."""
    (folder / "saved_model").mkdir(parents=True)
    for name in (WEIGHTS_FILE, ONNX_FILES["float32"], "saved_model/saved_model.pb"):
        (folder / name).write_text(f"{name} {seed}")
    return Model.seal(folder, manifest(seed=seed)).folder


def altered_model(source, folder, without=(), **fields):
    """A copy with other manifest fields, or without some files."""
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns(*without))
    return Model.seal(folder, Model.load(source).manifest.model_copy(update=fields)).folder


def model_with_swapped_species(source, folder):
    """It calls each bird by another's name, so its results cannot be mistaken for the original's."""
    species = Model.load(source).manifest.species
    return altered_model(source, folder, species=(*species[1:], species[0]))
