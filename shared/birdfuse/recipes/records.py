"""The fields of a recipe. None has a default, so a stored recipe never changes its meaning."""

from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, PositiveFloat, PositiveInt, model_validator

from birdfuse.records import Record
from birdfuse.segmentation import EnergySegmenter, NoiseFloorSegmenter

Share = Annotated[float, Field(ge=0, le=1)]
Width = Annotated[int, Field(ge=1, le=4096)]


class ChannelRecipe(Record):
    plugin: str = Field(pattern=r"^[a-z][a-z0-9_]{0,39}$")
    parameters: dict[str, JsonValue] = Field(default_factory=dict)


class Network(Record):
    """An SFIM: a stem, then stages of residual blocks. Each stage after the first halves the image."""

    stem_width: Width
    stem_kernel: int = Field(ge=1, le=9)
    stem_stride: int = Field(ge=1, le=4)
    stages: tuple[tuple[Width, Annotated[int, Field(ge=0, le=16)]], ...] = Field(min_length=1, max_length=8)
    """The width and number of blocks of each stage."""
    feature_width: Width | None = None
    """A last 1 x 1 convolution widens the features to this, so that one dense layer can tell many species apart."""
    row_bias: bool
    """Learn an offset per image row, so that pitch survives global pooling."""


class Fusion(Record):
    mode: Literal["re-fuse", "fe-fuse"]
    dense_width: Width
    exemplars: int = Field(ge=0, le=4096)
    """Training windows whose votes join each SFIM's result. Only Re-fuse with the sigmoid loss has them."""


class Fitting(Record):
    loss: Literal["weighted-softmax", "sigmoid"]
    optimiser: Literal["adam", "muon"]
    """Muon fits the convolutions after the stem, and leaves the rest to Adam."""
    batch_size: int = Field(ge=2, le=4096)
    learning_rate: PositiveFloat
    weight_decay: float = Field(ge=0)
    schedule: Literal["constant", "one-cycle"]
    sampling: Literal["shuffled", "balanced"]
    epochs: PositiveInt
    """A shuffled epoch is one pass; a balanced one is `epoch_windows`, or less for small sets."""
    epoch_windows: PositiveInt
    head_epochs: PositiveInt
    final_epochs: int = Field(ge=0)
    """After validation, the SFIMs go on for this long with the validation recordings among the rest."""
    patience_epochs: PositiveInt | None = None
    """Stop when validation has not improved for this long, and keep the best weights."""
    validation_share: float = Field(gt=0, le=0.5)
    from_starter: bool


class Augmentation(Record):
    jitter_s: float = Field(ge=0, le=0.2)
    speed_change: float = Field(ge=0, le=0.2)
    equaliser_db: float = Field(ge=0, le=40)
    noise_share: Share
    lowest_snr_db: float = Field(ge=-30, le=20)
    mixup_share: Share
    echo_share: Share
    stranger_share: Share
    timed_strength: Share
    """Clips with timed labels get this share of each amount above, but all of the jitter."""
    label_smoothing: Share

    def gentle(self) -> Self:
        """Return the whole shift, no added noise and no strangers, and a fifth of the rest for every clip."""
        # With no mixup at all, a bird would lose its votes whenever another sang over it.
        fifths = {
            name: getattr(self, name) / 5 for name in ("speed_change", "equaliser_db", "echo_share", "mixup_share")
        }
        return self.model_copy(update=fifths | {"noise_share": 0, "stranger_share": 0, "timed_strength": 1})


class Recipe(Record):
    name: str
    rate_hz: int = Field(ge=8000, le=384_000)
    pre_emphasis: Share
    window_s: float = Field(ge=0.05, le=3)
    segmenter: NoiseFloorSegmenter | EnergySegmenter = Field(discriminator="kind")
    channels: tuple[ChannelRecipe, ...] = Field(min_length=1, max_length=16)
    network: Network
    fusion: Fusion
    fitting: Fitting
    augmentation: Augmentation | None = None
    evidence_weights: tuple[PositiveFloat, ...] = Field(min_length=1, max_length=64)
    """How much a species' best, second best, ... window counts in a confidence or score."""
    repeat_weights: tuple[PositiveFloat, ...] = Field(max_length=64)
    """How much the next best windows add to a file's score, as shares of the evidence weights' sum."""

    @model_validator(mode="after")
    def _check_channels_differ(self) -> Self:
        if len({channel.plugin for channel in self.channels}) < len(self.channels):
            raise ValueError("each plugin may draw one channel only")
        return self

    @property
    def window_samples(self) -> int:
        return round(self.window_s * self.rate_hz)

    @property
    def margin_s(self) -> float:
        """The sound read either side of a block: room for a window that crosses the block's edge."""
        return max(0.5, self.window_s + 0.1)
