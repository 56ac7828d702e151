"""Batches to fit on. Each depends only on the seed, the epoch and the step, so a resumed run sees the same ones."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from birdfuse.pipeline import draw
from birdfuse.recipes import Recipe
from birdfuse.recipes.records import Augmentation
from birdfuse.records import Floats, Integers, Windows
from birdfuse.segmentation import to_windows
from birdfuse.spectrograms import Spectrogram
from birdfuse.training.augmentation import Augmenter
from birdfuse.training.corpus import Corpus
from birdfuse.training.made_noise import make_noise
from birdfuse.training.sampling import balanced_samplers
from birdfuse.training.targets import ABSENT, PRESENT, UNKNOWN, Targets

MADE_NOISE_CLIPS = 600
MADE_NOISE_SHARE = 0.04
# A small set is soon learned by heart, so an epoch holds each clip about this often at most.
MAX_REPEATS_PER_EPOCH = 6
# Inherited SFIMs have less to learn, and forget if they go on: their epoch is a few windows and this many repeats.
INHERITED_REPEATS_PER_EPOCH = 2
INHERITED_BASE_WINDOWS = 1000


class Batch(NamedTuple):
    inputs: Mapping[str, NDArray[Any]]
    """By channel."""
    targets: Targets

    def take(self, rows: Integers | slice) -> "Batch":
        return Batch({name: tensor[rows] for name, tensor in self.inputs.items()}, self.targets[rows])

    @classmethod
    def join(cls, batches: Sequence["Batch"]) -> "Batch":
        inputs = {name: np.concatenate([batch.inputs[name] for batch in batches]) for name in batches[0].inputs}
        return cls(inputs, np.concatenate([batch.targets for batch in batches]))


class Feed(Protocol):
    steps: int
    """Batches in an epoch."""

    def batch(self, epoch: int, step: int) -> Batch: ...


class ShuffledFeed:
    """Each epoch is one pass over inputs that are ready made."""

    def __init__(self, examples: Batch, batch_size: int, seed: int) -> None:
        self._examples, self._batch_size, self._seed = examples, batch_size, seed
        self.steps = math.ceil(len(examples.targets) / batch_size)

    def batch(self, epoch: int, step: int) -> Batch:
        order = np.random.default_rng([self._seed, epoch]).permutation(len(self._examples.targets))
        return self._examples.take(order[step * self._batch_size :][: self._batch_size])


class BalancedFeed:
    """Draws clips evenly over species, and augments them if the recipe says so."""

    def __init__(
        self,
        corpus: Corpus,
        rows: Integers,
        recipe: Recipe,
        plugins: Sequence[Spectrogram[Any]],
        seed: int,
        *,
        inherited: bool = False,
    ) -> None:
        self._corpus, self._recipe, self._plugins, self._seed = corpus, recipe, plugins, seed
        self._examples, self._background = balanced_samplers(corpus, rows)
        rng = np.random.default_rng(seed)
        self._augmenter = Augmenter(recipe, recipe.augmentation, rng) if recipe.augmentation else None
        self._made_noise = make_noise(MADE_NOISE_CLIPS, corpus.sound.shape[1], recipe.rate_hz, rng)
        useful_windows = (
            INHERITED_BASE_WINDOWS + INHERITED_REPEATS_PER_EPOCH * len(rows)
            if inherited
            else MAX_REPEATS_PER_EPOCH * len(rows)
        )
        self.steps = math.ceil(min(recipe.fitting.epoch_windows, useful_windows) / recipe.fitting.batch_size)

    def batch(self, epoch: int, step: int) -> Batch:
        rng = np.random.default_rng([self._seed, epoch, step])
        rows = self._examples.draw(self._recipe.fitting.batch_size, rng)
        if self._augmenter is None:
            return plain_batch(self._corpus, rows, self._plugins)
        return _drawn(*self._augmented(self._augmenter, rows, rng), self._plugins)

    def _augmented(self, augmenter: Augmenter, rows: Integers, rng: np.random.Generator) -> tuple[Floats, Targets]:
        settings, corpus = augmenter.settings, self._corpus
        strengths = self._strengths(settings, rows)
        made, strangers, paired, noisy = rng.random((4, len(rows))) < strengths * np.array(
            [[MADE_NOISE_SHARE], [settings.stranger_share], [settings.mixup_share], [settings.noise_share]]
        )
        clips, targets = corpus.sound[rows], corpus.targets[rows]
        clips[made] = rng.choice(self._made_noise, int(made.sum()))
        targets[made | strangers] = ABSENT
        spectra = augmenter.spectra(clips, rng, strengths, strangers)

        partners = self._examples.draw(int(paired.sum()), rng)
        spectra[paired] += augmenter.second_birds(corpus.sound[partners], rng, self._strengths(settings, partners))
        pairs = np.stack([targets[paired], corpus.targets[partners]])
        targets[paired] = np.where(pairs.max(axis=0) == PRESENT, PRESENT, np.where(pairs.min(axis=0), UNKNOWN, ABSENT))

        spectra[noisy] += augmenter.noise(self._noise_clips(int(noisy.sum()), rng), rng)
        return augmenter.sound(spectra, rng), corpus.classes.mark_background(targets)

    def _strengths(self, settings: Augmentation, rows: Integers) -> NDArray[np.float64]:
        return np.where(self._corpus.timed[rows], settings.timed_strength, 1.0)

    def _noise_clips(self, count: int, rng: np.random.Generator) -> Windows:
        recorded = rng.binomial(count, 0.8) if len(self._background.rows) else 0
        clips = self._corpus.sound[self._background.draw(recorded, rng)] if recorded else self._made_noise[:0]
        return rng.permutation(np.concatenate([clips, rng.choice(self._made_noise, count - recorded)]))


def plain_batch(corpus: Corpus, rows: Integers, plugins: Sequence[Spectrogram[Any]]) -> Batch:
    """Draw clips just as `identify` would."""
    return _drawn(corpus.windows(rows, plugins[0].window_samples), corpus.targets[rows], plugins)


def _drawn(sound: Floats, targets: Targets, plugins: Sequence[Spectrogram[Any]]) -> Batch:
    windows = to_windows(sound)
    return Batch({plugin.name: draw(windows, plugin) for plugin in plugins}, targets)
