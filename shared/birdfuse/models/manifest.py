"""What a model says about itself."""

import hashlib
import json
from typing import Annotated

from pydantic import Field, ValidationError

from birdfuse.errors import ModelError
from birdfuse.models.channel import Channel
from birdfuse.recipes import Recipe
from birdfuse.records import Record, explain
from birdfuse.species import Species

FORMAT_VERSION = 1
MANIFEST_FILE = "manifest.json"
MAX_MANIFEST_BYTES = 256 * 2**20
# Plain names only, so that no path in a manifest can leave the model's folder.
ModelPath = Annotated[str, Field(pattern=r"^([\w-][\w.-]*/)*[\w-][\w.-]*$")]


class SpeciesFigures(Record):
    scientific_name: str
    recordings: int
    """How many of the judged recordings hold the species."""
    average_precision: float | None
    accuracy: float | None
    """The share of those recordings in which it outscores every wrong species."""
    precision: float | None
    recall: float | None
    """With `precision`: of recordings with a detection at the model's threshold."""


class Figures(Record):
    """Accuracy on whole recordings. A figure is None where there is nothing to measure it on."""

    recordings: int
    map: float | None
    cmap: float | None
    species: tuple[SpeciesFigures, ...]


class Manifest(Record):
    format_version: int = FORMAT_VERSION
    species: tuple[Species, ...] = Field(min_length=1)
    """What the model reports, in the order of its scores."""
    hidden_classes: tuple[str, ...]
    """Learned but never reported: other species, then the background."""
    recipe: Recipe
    channels: tuple[Channel, ...] = Field(min_length=1)
    threshold: float = Field(ge=0, le=1)
    int8_error: float | None = None
    """The most that an int8 score differed from the float32 one, on windows that did not calibrate it."""
    licence: str
    """Empty unless the training data or the model that this one started from imposes one."""
    seed: int
    validation: Figures
    thin_species: tuple[str, ...]
    trained_on: tuple[str, ...]
    """Content hashes of the recordings that shaped the weights, inherited ones included."""
    checksums: dict[ModelPath, str]
    """SHA-256 of each other file in the folder."""

    @classmethod
    def parse(cls, content: bytes, source: object) -> "Manifest":
        """Read a manifest's JSON; errors name `source`."""
        try:
            fields = json.loads(content)
            if fields["format_version"] > FORMAT_VERSION:
                raise ModelError(f"{source}: model format {fields['format_version']} needs a newer birdfuse")
            return cls.model_validate(fields)
        except ValidationError as error:
            raise ModelError(f"{source}: {explain(error)}") from error
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise ModelError(f"{source}: not a birdfuse model manifest ({error})") from error

    @property
    def fingerprint(self) -> str:
        """Tells models apart. Exporting a SavedModel later does not change it."""
        networks = {name: digest for name, digest in self.checksums.items() if name.endswith(".onnx")}
        identity = self.model_dump(mode="json", include={"species", "recipe", "channels", "threshold"}) | networks
        return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:16]
