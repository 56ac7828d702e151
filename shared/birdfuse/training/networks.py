"""The SFIMs and the head that fuses them, built from a recipe. Only weights are ever loaded from a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from birdfuse.models import Channel, Model
from birdfuse.models.bundle import WEIGHTS_FILE
from birdfuse.recipes import Recipe
from birdfuse.recipes.records import Network
from birdfuse.training.backend import keras
from birdfuse.training.exemplars import build_voter, has_voters

Tensor = Any
layers = keras.layers
NORM_EPSILON = 1e-3
STEM, CLASSIFIER = "stem", "classifier"


class RowBias(layers.Layer):  # type: ignore[misc, name-defined]
    """Adds a learned offset for each row and feature, the same at every time."""

    def build(self, shape: Sequence[int]) -> None:
        self.offsets = self.add_weight(
            (shape[1], 1, shape[3]), keras.initializers.RandomNormal(stddev=0.2), name="bias"
        )

    def call(self, features: Tensor) -> Tensor:
        # Spelt out for every column, the offsets are exported whole, and ONNX Runtime adds them several times faster.
        return features + keras.ops.tile(self.offsets, (1, features.shape[2], 1))


class WeightedSum(layers.Layer):  # type: ignore[misc, name-defined]
    """The paper's equation 1. A softmax keeps the weights summing to 1."""

    def build(self, shapes: Sequence[object]) -> None:
        self.logits = self.add_weight((len(shapes),), "zeros", name="bias")

    def shares(self) -> Tensor:
        return keras.ops.exp(self.logits - keras.ops.logsumexp(self.logits))

    def call(self, vectors: Sequence[Tensor]) -> Tensor:
        return keras.ops.sum(keras.ops.stack(vectors, axis=-1) * self.shares(), axis=-1)


@dataclass(frozen=True)
class Networks:
    recipe: Recipe
    channels: Sequence[Channel]
    sfims: Mapping[str, Any]
    """By plugin name: images to class logits."""
    voters: Mapping[str, Any]
    """By plugin name, if the recipe has enough exemplars: an SFIM's features and logits to its result."""
    head: Any
    """What each SFIM hands on, by plugin name, to class logits."""

    @classmethod
    def build(cls, recipe: Recipe, channels: Sequence[Channel], classes: int, *, folded: bool = False) -> "Networks":
        sfims = {channel.plugin: build_sfim(channel, recipe, classes, folded=folded) for channel in channels}
        voters = {
            name: build_voter(name, _features(sfim).shape[1], recipe.fusion.exemplars, classes)
            for name, sfim in sfims.items()
            if has_voters(recipe, classes)
        }
        return cls(recipe, channels, sfims, voters, _build_head(sfims, recipe, classes))

    @classmethod
    def load(cls, model: Model) -> "Networks":
        manifest = model.manifest
        networks = cls.build(manifest.recipe, manifest.channels, len(manifest.species) + len(manifest.hidden_classes))
        networks.whole().load_weights(model.folder / WEIGHTS_FILE)
        return networks

    def inputs(self, names: Sequence[str] | None = None) -> dict[str, Tensor]:
        return {
            name: keras.Input(self.sfims[name].input_shape[1:], dtype="uint8", name=name)
            for name in names or self.sfims
        }

    def voter_inputs(self) -> Any:
        """Images by plugin name to each SFIM's features, followed in the same row by its logits."""
        inputs = self.inputs()
        opened = {name: keras.Model(sfim.input, [_features(sfim), sfim.output]) for name, sfim in self.sfims.items()}
        return keras.Model(inputs, {name: layers.Concatenate()(opened[name](inputs[name])) for name in inputs})

    @cached_property
    def results(self) -> dict[str, Any]:
        """By plugin name: images to the class logits of that channel alone."""
        voted = {
            name: keras.Model(sfim.input, self.voters[name]([_features(sfim), sfim.output]), name=f"result_{name}")
            for name, sfim in self.sfims.items()
            if self.voters
        }
        return voted or dict(self.sfims)

    def feeder(self, name: str) -> Any:
        """The part of an SFIM whose output is fused: all of it for Re-fuse, all but the classifier for Fe-fuse."""
        if self.recipe.fusion.mode == "re-fuse":
            return self.results[name]
        return keras.Model(self.sfims[name].input, _features(self.sfims[name]), name=f"features_{name}")

    def whole(self) -> Any:
        """Images by plugin name to fused logits. It holds every weight, Fe-fuse's unused classifiers too."""
        inputs = self.inputs()
        fused = self.head({name: self.feeder(name)(images) for name, images in inputs.items()})
        alone = {name: self.results[name](images) for name, images in inputs.items()}
        return keras.Model(inputs, [fused, alone])

    def scores(self, logits: Tensor, species: int) -> Tensor:
        """Turn class logits into the reported species' scores."""
        if self.recipe.fitting.loss == "sigmoid":
            return keras.ops.sigmoid(logits[:, :species])
        return keras.ops.softmax(logits)[:, :species]

    def fusion_weights(self) -> dict[str, float]:
        shares = keras.ops.convert_to_numpy(self.head.get_layer("weighted_sum").shares())
        return dict(zip(self.sfims, shares.tolist(), strict=True))

    def folded(self) -> "Networks":
        """Return an equal copy for serving, with the scaling and each batch normalisation folded into a convolution."""
        copy = Networks.build(self.recipe, self.channels, self.head.output_shape[1], folded=True)
        copy.head.set_weights(self.head.get_weights())
        for name, voter in self.voters.items():
            copy.voters[name].set_weights(voter.get_weights())
        for name, sfim in self.sfims.items():
            for layer in copy.sfims[name].layers:
                if isinstance(layer, layers.Conv2D):
                    (kernel,) = sfim.get_layer(layer.name).get_weights()
                    scale, offset, mean, variance = sfim.get_layer(f"{layer.name}_norm").get_weights()
                    gain = scale / np.sqrt(variance + NORM_EPSILON)
                    kernel = kernel / 255 if layer.name == STEM else kernel
                    layer.set_weights([kernel * gain, offset - mean * gain])
                elif layer.weights:
                    layer.set_weights(sfim.get_layer(layer.name).get_weights())
        return copy


def build_sfim(channel: Channel, recipe: Recipe, classes: int, *, folded: bool = False) -> Any:
    images = keras.Input(channel.shape, dtype="uint8", name=channel.plugin)
    levels = keras.ops.cast(images, "float32") if folded else layers.Rescaling(1 / 255)(images)
    features = _trunk(levels, recipe.network, folded)
    features = layers.GlobalAveragePooling2D(name="features")(features)
    # Starting each sigmoid at its prior spares the first steps a rush to push every class down.
    prior = keras.initializers.Constant(-np.log(classes) if recipe.fitting.loss == "sigmoid" else 0)
    logits = layers.Dense(classes, bias_initializer=prior, name=CLASSIFIER)(features)
    return keras.Model(images, logits, name=f"sfim_{channel.plugin}")


def _features(sfim: Any) -> Tensor:
    return sfim.get_layer("features").output


def _trunk(features: Tensor, network: Network, folded: bool) -> Tensor:
    def convolve(source: Tensor, name: str, width: int, kernel: int, stride: int) -> Tensor:
        result = layers.Conv2D(width, kernel, stride, "same", use_bias=folded, name=name)(source)
        return result if folded else layers.BatchNormalization(-1, 0.9, NORM_EPSILON, name=f"{name}_norm")(result)

    features = convolve(features, STEM, network.stem_width, network.stem_kernel, network.stem_stride)
    features = layers.ReLU(name="stem_relu")(RowBias(name="row_bias")(features) if network.row_bias else features)
    for stage, (width, blocks) in enumerate(network.stages):
        for block in range(blocks):
            name, stride = f"stage{stage}_block{block}", 2 if stage and not block else 1
            inner = layers.ReLU()(convolve(features, f"{name}_first", width, 3, stride))
            inner = convolve(inner, f"{name}_second", width, 3, 1)
            if stride > 1 or features.shape[-1] != width:
                features = convolve(features, f"{name}_shortcut", width, 1, stride)
            features = layers.ReLU(name=name)(layers.Add()([features, inner]))
    if network.feature_width:
        features = layers.ReLU()(convolve(features, "widen", network.feature_width, 1, 1))
    return features


def _build_head(sfims: Mapping[str, Any], recipe: Recipe, classes: int) -> Any:
    on_results, sigmoid = recipe.fusion.mode == "re-fuse", recipe.fitting.loss == "sigmoid"
    widths = {name: classes if on_results else _features(sfim).shape[1] for name, sfim in sfims.items()}
    inputs = {name: keras.Input((width,), name=name) for name, width in widths.items()}
    vectors = [layers.Softmax()(each) if on_results and not sigmoid else each for each in inputs.values()]
    fused = WeightedSum(name="weighted_sum")(vectors)
    if on_results and sigmoid:
        # The dense layers correct the weighted logits: they start from a plain average, and cannot lose a rare class.
        hidden = layers.Dense(recipe.fusion.dense_width, "relu")(layers.Activation("sigmoid")(fused))
        logits = fused + layers.Dense(classes, kernel_initializer="zeros")(hidden)
    else:
        logits = layers.Dense(classes)(layers.Dense(recipe.fusion.dense_width, "relu")(fused))
    return keras.Model(inputs, logits, name="head")
