"""The fitting loop: several networks learn side by side from the same batches, with a checkpoint each epoch."""

import json
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from birdfuse.atomic import staged
from birdfuse.errors import DataError
from birdfuse.models.history import Curve
from birdfuse.recipes.records import Fitting
from birdfuse.records import Floats
from birdfuse.training.backend import keras
from birdfuse.training.feeds import Batch, Feed
from birdfuse.training.losses import Loss
from birdfuse.training.observer import Observer
from birdfuse.training.optimiser import Optimiser
from birdfuse.training.targets import PRESENT, Targets

BATCHES_AHEAD = 4
ONE_CYCLE = (0, 0.08, 1), (0.04, 1, 0.002)
"""Shares of the run, and of the peak learning rate at each."""


@dataclass
class Fit:
    """Fits `model`, whose outputs are the logits of `parts`, by name."""

    stage: str
    model: Any
    parts: Mapping[str, Any]
    loss: Loss
    settings: Fitting
    checkpoint: Path
    classifier_boost: float = 1
    curves: dict[str, Curve] = field(default_factory=dict)
    best_weights: dict[str, list[NDArray[Any]]] = field(default_factory=dict)

    def run(self, feed: Feed, validation: Batch | None, observer: Observer) -> list[Curve]:
        epochs = self.settings.epochs
        self._compile()
        for epoch in range(self._resume(), epochs):
            if all(map(self._has_stopped, self.parts)):
                break
            losses = []
            for step, batch in enumerate(batches(feed, epoch), 1):
                self.model.reset_metrics()
                self.model.optimizer.learning_rate = self._learning_rate((epoch + step / feed.steps) / epochs)
                targets = dict.fromkeys(self.parts, batch.targets)
                logs = self.model.train_on_batch(self._inputs(batch), targets, return_dict=True)
                losses.append([logs.get(f"{name}_loss", logs["loss"]) for name in self.parts])
                observer.progress(self.stage, epoch * feed.steps + step, epochs * feed.steps)
            if not np.isfinite(losses).all():
                raise DataError("training diverged: lower the recipe's learning_rate")
            self._record(dict(zip(self.parts, np.mean(losses, axis=0).tolist(), strict=True)), validation)
            self._save(epoch + 1)
        for name, weights in self.best_weights.items():
            self.parts[name].set_weights(weights)
        return list(self.curves.values())

    def _inputs(self, batch: Batch) -> dict[str, NDArray[Any]]:
        return {name: batch.inputs[name] for name in self.model.input}

    def _learning_rate(self, done_share: float) -> float:
        if self.settings.schedule == "constant":
            return self.settings.learning_rate
        return self.settings.learning_rate * float(np.interp(done_share, *ONE_CYCLE))

    def _compile(self) -> None:
        optimiser = Optimiser(self.settings, self.classifier_boost)
        self.model.compile(optimiser, dict.fromkeys(self.parts, self.loss))
        optimiser.build(self.model.trainable_variables)

    def _has_stopped(self, name: str) -> bool:
        losses, patience = self.curves[name].validation_loss, self.settings.patience_epochs
        return bool(patience and losses and len(losses) - 1 - np.argmin(losses) >= patience)

    def _record(self, losses: Mapping[str, float], validation: Batch | None) -> None:
        logits = predict(self.model, self._inputs(validation), self.settings.batch_size) if validation else {}
        for name in [name for name in self.parts if not self._has_stopped(name)]:
            added = {"loss": losses[name]}
            if validation:
                window_losses = keras.ops.convert_to_numpy(self.loss(validation.targets, logits[name]))
                added["validation_loss"] = float(window_losses.mean())
                added["validation_accuracy"] = window_map(validation.targets, logits[name])
            curve = self.curves[name]
            curve = curve.model_copy(update={key: (*getattr(curve, key), value) for key, value in added.items()})
            self.curves[name] = curve
            if validation and self.settings.patience_epochs and curve.validation_loss[-1] == min(curve.validation_loss):
                self.best_weights[name] = self.parts[name].get_weights()

    def _variables(self) -> list[Any]:
        return [*self.model.weights, *self.model.optimizer.variables]

    def _save(self, epochs_done: int) -> None:
        arrays = {f"variable {index}": variable.numpy() for index, variable in enumerate(self._variables())}
        for name, weights in self.best_weights.items():
            arrays |= {f"best {name} {index}": array for index, array in enumerate(weights)}
        state = {"epochs_done": epochs_done, "curves": [curve.model_dump() for curve in self.curves.values()]}
        with staged(self.checkpoint) as draft:
            np.savez(draft, state=json.dumps(state), **arrays)

    def _resume(self) -> int:
        """Return the number of epochs already done."""
        self.curves = {name: Curve(name=name) for name in self.parts}
        if not self.checkpoint.exists():
            return 0
        with np.load(self.checkpoint) as saved:
            for index, variable in enumerate(self._variables()):
                variable.assign(saved[f"variable {index}"])
            for name, part in self.parts.items():
                if f"best {name} 0" in saved:
                    self.best_weights[name] = [saved[f"best {name} {index}"] for index in range(len(part.weights))]
            state = json.loads(str(saved["state"]))
        self.curves = {curve["name"]: Curve(**curve) for curve in state["curves"]}
        return int(state["epochs_done"])


def batches(feed: Feed, epoch: int) -> Iterator[Batch]:
    """Yield an epoch's batches, making the next few meanwhile."""
    with ThreadPoolExecutor(1) as pool:
        coming = deque(pool.submit(feed.batch, epoch, step) for step in range(min(BATCHES_AHEAD, feed.steps)))
        for step in range(BATCHES_AHEAD, feed.steps + BATCHES_AHEAD):
            if step < feed.steps:
                coming.append(pool.submit(feed.batch, epoch, step))
            yield coming.popleft().result()


def predict(model: Any, inputs: Mapping[str, NDArray[Any]], batch_size: int) -> dict[str, Floats]:
    """Run a model with named inputs and outputs on one window or more."""
    count = len(next(iter(inputs.values())))
    parts = []
    for first in range(0, count, batch_size):
        # Every batch has one size, so the model is traced once.
        rows = np.arange(first, first + batch_size) % count
        parts.append(model.predict_on_batch({name: tensor[rows] for name, tensor in inputs.items()}))
    return {name: np.concatenate([part[name] for part in parts])[:count] for name in parts[0]}


def window_map(targets: Targets, logits: Floats) -> float:
    """The paper's equation 5: the mean, over classes, of the share of their windows whose best class is right."""
    present = targets == PRESENT
    right = present[np.arange(len(logits)), logits.argmax(axis=1)]
    return float(np.mean([right[column].mean() for column in present.T if column.any()]))
