"""How a model's training went: kept in its folder, and drawn by the training report."""

from birdfuse.records import Record

HISTORY_FILE = "history.json"
FUSION = "fusion"


class Curve(Record):
    """One network's progress, a value per epoch. The validation lists are empty if nothing could be held out."""

    name: str
    """A plugin's name for its SFIM, or `FUSION` for the head."""
    loss: tuple[float, ...] = ()
    validation_loss: tuple[float, ...] = ()
    validation_accuracy: tuple[float, ...] = ()
    """The mean, over classes, of the share of windows whose best class is right: the paper's MAP."""


class ChannelFigures(Record):
    """One SFIM alone, or `FUSION`, on the validation recordings."""

    name: str
    map: float | None
    cmap: float | None
    fusion_weight: float | None


class History(Record):
    curves: tuple[Curve, ...]
    channels: tuple[ChannelFigures, ...]
    confusion: tuple[tuple[int, ...], ...]
    """Validation recordings of one species or none, `[true, detected most surely]`, in the model's order of species.

    The last row is for recordings with none of them, and the last column for those with no detection.
    """
    grouping: str
    training_recordings: int
    training_windows: int
