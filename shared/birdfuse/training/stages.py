"""The paper's two stages: fit the SFIMs, then freeze them and fit the head."""

import math
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from birdfuse.models.history import FUSION, Curve
from birdfuse.recipes import Recipe
from birdfuse.records import Integers
from birdfuse.spectrograms import Spectrogram
from birdfuse.training.backend import keras
from birdfuse.training.corpus import Corpus
from birdfuse.training.exemplars import fit_voter
from birdfuse.training.feeds import BalancedFeed, Batch, Feed, ShuffledFeed, plain_batch
from birdfuse.training.fitting import Fit, batches, predict
from birdfuse.training.losses import loss_for
from birdfuse.training.networks import Networks
from birdfuse.training.observer import Observer
from birdfuse.training.targets import PRESENT

MAX_VALIDATION_WINDOWS = 1500
DRAWN_AT_ONCE = 256
HEAD_LEARNING_RATE = 0.001
# At the full rate, SFIMs forget what they started with. Their classifiers keep it, to learn new species.
INHERITED_RATE_SHARE = 0.2
FINAL_RATE_SHARE = 0.3
MAX_VOTER_WINDOWS = 13_000


class Stages:
    """Holds what both stages feed on. Checkpoints and drawn images go in `folder`.

    `inherited` says that every SFIM to be fitted starts from another model's.
    """

    def __init__(
        self,
        corpus: Corpus,
        training_rows: Integers,
        validation_rows: Integers,
        recipe: Recipe,
        plugins: Sequence[Spectrogram[Any]],
        *,
        seed: int,
        folder: Path,
        observer: Observer,
        inherited: bool = False,
    ) -> None:
        self._recipe, self._seed, self._folder, self._observer = recipe, seed, folder, observer
        self._corpus, self._plugins, self._inherited = corpus, plugins, inherited
        self._loss = loss_for(recipe, corpus.targets[training_rows])
        self._rows, self.feed = training_rows, self._feed_of(training_rows, seed)
        heard = (corpus.targets[validation_rows, : len(corpus.classes.reported)] == PRESENT).any(axis=1)
        rows = np.random.default_rng(seed).permutation(validation_rows[heard & (corpus.weights[validation_rows] > 0.5)])
        self.validation = plain_batch(corpus, rows[:MAX_VALIDATION_WINDOWS], plugins) if len(rows) else None

    def fit_sfims(self, networks: Networks, names: Sequence[str]) -> list[Curve]:
        fit = self._sfim_fit("Fitting SFIMs", networks, names, self._recipe.fitting.epochs, 1)
        curves = fit.run(self.feed, self.validation, self._observer)
        self._fit_voters(networks)
        return curves

    def fit_final(self, networks: Networks, names: Sequence[str], rows: Integers) -> None:
        """Go on with these clips, which include the validation recordings': a rare species has none to spare."""
        self._rows, self.feed = rows, self._feed_of(rows, self._seed + 1)
        fit = self._sfim_fit(
            "Fitting on every recording", networks, names, self._recipe.fitting.final_epochs, FINAL_RATE_SHARE
        )
        fit.run(self.feed, None, self._observer)
        self._fit_voters(networks)

    def fit_head(self, networks: Networks) -> list[Curve]:
        """The SFIMs are frozen, so they run once, over one more epoch, and the head learns from what they gave."""
        fitting = self._recipe.fitting
        inputs = networks.inputs()
        feeders = keras.Model(inputs, {name: networks.feeder(name)(images) for name, images in inputs.items()})
        seen = self._run_over(feeders, self.feed, "Running the frozen SFIMs")
        model = keras.Model(networks.head.input, {FUSION: networks.head.output})
        settings = fitting.model_copy(update={"epochs": fitting.head_epochs, "learning_rate": HEAD_LEARNING_RATE})
        checkpoint = self._folder / f"{networks.recipe.fusion.mode}.npz"
        fit = Fit("Fitting the head", model, {FUSION: networks.head}, self._loss, settings, checkpoint)
        feed = ShuffledFeed(seen, fitting.batch_size, self._seed)
        return fit.run(feed, self.validation and self._run(feeders, self.validation), self._observer)

    def _fit_voters(self, networks: Networks) -> None:
        if not networks.voters:
            return
        recipe, augmentation = self._recipe, self._recipe.augmentation
        fitting = recipe.fitting.model_copy(
            update={"epoch_windows": min(recipe.fitting.epoch_windows, MAX_VOTER_WINDOWS)}
        )
        recipe = recipe.model_copy(update={"fitting": fitting, "augmentation": augmentation and augmentation.gentle()})
        feed = BalancedFeed(self._corpus, self._rows, recipe, self._plugins, self._seed)
        seen = self._run_over(networks.voter_inputs(), feed, "Choosing exemplars")
        for name, voter in networks.voters.items():
            features, logits = np.hsplit(seen.inputs[name], [-len(self._corpus.classes)])
            fit_voter(voter, features, logits, seen.targets)

    def _run_over(self, model: Any, feed: Feed, stage: str) -> Batch:
        """Return what a frozen model makes of one more epoch."""
        seen = []
        for batch in batches(feed, self._recipe.fitting.epochs):
            seen.append(self._run(model, batch))
            self._observer.progress(stage, len(seen), feed.steps)
        return Batch.join(seen)

    def _run(self, model: Any, batch: Batch) -> Batch:
        return Batch(predict(model, batch.inputs, self._recipe.fitting.batch_size), batch.targets)

    def _sfim_fit(self, stage: str, networks: Networks, names: Sequence[str], epochs: int, rate_share: float) -> Fit:
        trunk_share = INHERITED_RATE_SHARE if self._inherited else rate_share
        learning_rate = self._recipe.fitting.learning_rate * trunk_share
        settings = self._recipe.fitting.model_copy(update={"epochs": epochs, "learning_rate": learning_rate})
        inputs = networks.inputs(names)
        parts = {name: networks.sfims[name] for name in names}
        model = keras.Model(inputs, {name: parts[name](inputs[name]) for name in names})
        return Fit(stage, model, parts, self._loss, settings, self._folder / f"{stage}.npz", rate_share / trunk_share)

    def _feed_of(self, rows: Integers, seed: int) -> Feed:
        if self._recipe.fitting.sampling == "balanced":
            return BalancedFeed(self._corpus, rows, self._recipe, self._plugins, seed, inherited=self._inherited)
        return ShuffledFeed(self._draw_all(rows), self._recipe.fitting.batch_size, seed)

    def _draw_all(self, rows: Integers) -> Batch:
        corpus, plugins = self._corpus, self._plugins
        # A mapped file that outgrows its disk ends the process with no message.
        needed_bytes = len(rows) * sum(math.prod(plugin.shape) for plugin in plugins)
        for stale in self._folder.glob("*.uint8"):
            stale.unlink()
        if needed_bytes > shutil.disk_usage(self._folder).free:
            raise OSError(f"{self._folder}: the spectrograms need {needed_bytes / 1e9:.1f} GB, more than is free")
        images = {
            plugin.name: np.memmap(self._folder / f"{plugin.name}.uint8", np.uint8, "w+", 0, (len(rows), *plugin.shape))
            for plugin in plugins
        }
        for first in range(0, len(rows), DRAWN_AT_ONCE):
            part = slice(first, first + DRAWN_AT_ONCE)
            for name, drawn in plain_batch(corpus, rows[part], plugins).inputs.items():
                images[name][part] = drawn
            self._observer.progress("Drawing spectrograms", min(part.stop, len(rows)), len(rows))
        return Batch(images, corpus.targets[rows])
