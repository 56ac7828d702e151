"""One training run, from labelled folders to a model folder."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

from threadpoolctl import threadpool_limits

from birdfuse.atomic import staged
from birdfuse.errors import DataError
from birdfuse.memory import keep_freed_memory
from birdfuse.metrics import UNTUNED_THRESHOLD
from birdfuse.models import Channel, Manifest, Model
from birdfuse.models.manifest import Figures
from birdfuse.recipes import Recipe, load_recipe
from birdfuse.spectrograms import create_plugin
from birdfuse.training import inheritance
from birdfuse.training.backend import keras
from birdfuse.training.corpus import Corpus
from birdfuse.training.material import Material
from birdfuse.training.networks import Networks
from birdfuse.training.observer import Observer, SilentObserver
from birdfuse.training.packing import write_networks, write_validation
from birdfuse.training.stages import Stages
from birdfuse.training.targets import BACKGROUND, Classes
from birdfuse.training.validation import validate
from birdfuse.training.work import work_folder


def train(
    data: str | Path | Sequence[str | Path],
    out: str | Path,
    *,
    noise: str | Path | None = None,
    other_species: str | Path | None = None,
    recipe: str | Path | Recipe | None = None,
    seed: int = 0,
    from_scratch: bool = False,
    start_from: str | Path | None = None,
    add_channels: Sequence[str] = (),
    hold_out: Collection[str] = (),
    licence: str = "",
    observer: Observer | None = None,
) -> Model:
    """Train a model into `out`, which must be new or empty. The same call again resumes an interrupted run.

    `recipe` defaults to that of `start_from`, or else to "default". With `add_channels`, the SFIMs of `start_from`
    stay frozen. Recordings whose content hash is in `hold_out` are never trained on.
    """
    out, observer = Path(out).resolve(), observer or SilentObserver()
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise DataError(f"{out}: already exists; training never overwrites, so choose a new folder")
    if os.path.ismount(out):
        raise DataError(f"{out}: a mount point cannot be replaced in one step, so choose a new folder inside it")
    keep_freed_memory()
    recipe, parent = _recipe_and_parent(recipe, from_scratch, start_from, add_channels)
    plugins = [create_plugin(c.plugin, c.parameters, recipe.rate_hz, recipe.window_samples) for c in recipe.channels]
    channels = tuple(map(Channel.describe, plugins))
    parent, taken = _settle_inheritance(parent, recipe, channels, start_from is not None, observer)
    if parent and add_channels:
        parent.open_plugins()
    inherited = frozenset(parent.manifest.trained_on if parent else ())
    material = Material.gather(
        [Path(data)] if isinstance(data, str | Path) else list(map(Path, data)),
        Path(noise) if noise else None,
        Path(other_species) if other_species else None,
        validation_share=recipe.fitting.validation_share,
        seed=seed,
        known=parent.manifest.species if parent else (),
        inherited=inherited,
        hold_out=frozenset(hold_out),
        observer=observer,
    )
    classes = _classes(material, recipe, parent if add_channels else None)
    same_species = parent and set(classes.reported) == set(inheritance.classes_of(parent.manifest).reported)
    untuned_threshold = parent.manifest.threshold if parent and same_species else UNTUNED_THRESHOLD
    _describe(material, untuned_threshold, observer)

    identity = (material.digest, recipe, channels, seed, parent and parent.manifest.fingerprint, list(add_channels))
    with work_folder(out, identity, observer) as work, threadpool_limits(1, "blas"):
        corpus = Corpus.build(work / "clips", material.recordings, classes, recipe, observer)
        thin = material.thin_species(corpus)
        for name, why in thin.items():
            observer.note(f"Too little data to rely on for {name}: {why}.")
        rows, validation_rows = corpus.rows_of(material.training), corpus.rows_of(material.validation)
        fitted = list(dict.fromkeys(add_channels or (plugin.name for plugin in plugins)))
        stages = Stages(
            corpus,
            rows,
            validation_rows,
            recipe,
            plugins,
            seed=seed,
            folder=work,
            observer=observer,
            inherited=set(fitted) <= set(taken),
        )

        keras.utils.set_random_seed(seed)
        networks = Networks.build(recipe, channels, len(classes))
        if parent:
            inheritance.inherit(networks, classes, parent, taken)
        curves = stages.fit_sfims(networks, fitted)
        curves += stages.fit_head(networks)

        final = material.final if recipe.fitting.final_epochs else ()
        learned = [*material.training, *final]
        named = {species.scientific_name: species for species in material.species}
        manifest = Manifest(
            species=[named[name] for name in classes.reported],
            hidden_classes=classes.hidden,
            recipe=recipe,
            channels=channels,
            threshold=untuned_threshold,
            licence="; ".join(dict.fromkeys(filter(None, (parent.manifest.licence if parent else "", licence)))),
            seed=seed,
            validation=Figures(recordings=0, map=None, cmap=None, species=()),
            thin_species=tuple(thin),
            trained_on=sorted(inherited.union(material.hashes[index] for index in learned)),
            checksums={},
        )
        unheard = [material.recordings[index] for index in material.validation]
        outcomes = validate(manifest, networks, plugins, unheard, observer)
        if final:
            observer.note(
                "The figures and the threshold are settled, so the validation recordings are now learned too."
            )
            stages.fit_final(networks, fitted, corpus.rows_of(learned))
        with staged(out) as draft:
            draft.mkdir()
            model = write_networks(draft, networks, manifest, stages.feed, observer)
            write_validation(model, networks, material, curves, outcomes, len(rows))
    return Model.load(out)


def _recipe_and_parent(
    wanted: str | Path | Recipe | None, from_scratch: bool, start_from: str | Path | None, add_channels: Sequence[str]
) -> tuple[Recipe, Model | None]:
    if from_scratch and (start_from or add_channels):
        raise DataError("training from scratch cannot also start from a model or add a channel to one")
    parent = Model.load(start_from) if start_from or add_channels else None
    wanted = wanted or (parent.manifest.recipe if parent else "default")
    recipe = wanted if isinstance(wanted, Recipe) else load_recipe(wanted)
    if parent and add_channels:
        return inheritance.extended_recipe(parent.manifest, add_channels, recipe), parent
    return recipe, parent or (Model.load() if recipe.fitting.from_starter and not from_scratch else None)


def _settle_inheritance(
    parent: Model | None, recipe: Recipe, channels: Sequence[Channel], chosen_by_user: bool, observer: Observer
) -> tuple[Model | None, list[str]]:
    """Return the model to start from, if any of its SFIMs fit the recipe, and the names of those that do."""
    if parent is None:
        return None, []
    taken = inheritance.shared_channels(parent.manifest, recipe, channels)
    if not taken and chosen_by_user:
        raise DataError(f"{parent.folder}: none of its SFIMs has this recipe's network and channels")
    if not taken:
        observer.note("The starter model's SFIMs do not fit this recipe, so training starts from scratch.")
        return None, []
    source = parent.folder if chosen_by_user else "the starter model"
    observer.note(f"Starting from the SFIMs of {source}: {', '.join(taken)}.")
    if licence := parent.manifest.licence:
        observer.note(f"The new model inherits its licence: {licence}. Train from scratch to be free of it.")
    return parent, taken


def _describe(material: Material, untuned_threshold: float, observer: Observer) -> None:
    observer.note(f"Grouping: {material.grouping}")
    observer.note(
        f"Species: {len(material.species)}. Recordings: {len(material.training)} to train on "
        f"and {len(material.validation)} to validate on."
    )
    if not any(material.recordings[index].present_species for index in material.validation):
        observer.note(
            f"No species has an unheard recording to validate on, so the threshold stays at {untuned_threshold:g}."
        )


def _classes(material: Material, recipe: Recipe, frozen_parent: Model | None) -> Classes:
    if frozen_parent:
        inheritance.check_same_species(frozen_parent.manifest, material)
        return inheritance.classes_of(frozen_parent.manifest)
    has_non_events = not all(recording.species for recording in material.recordings)
    background = [BACKGROUND] if recipe.fitting.loss == "sigmoid" or has_non_events else []
    classes = Classes(tuple(each.scientific_name for each in material.species), (*material.other_species, *background))
    if len(classes) < 2:
        raise DataError("this recipe tells classes apart, so it needs a second species or some noise")
    return classes
