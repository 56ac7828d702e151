"""What a user asks of the results."""

from collections.abc import Iterable, Mapping, Sequence
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, ValidationError

from birdfuse.errors import DataError
from birdfuse.models import Manifest
from birdfuse.records import Record, explain
from birdfuse.results.sites import Name, Site, Zone, read_sites
from birdfuse.species import Species
from birdfuse.tabular import fold, has_columns, read_headerless, read_table

Format = Literal["raven", "audacity", "kaleidoscope", "birdnet-csv", "parquet"]
FORMATS: tuple[Format, ...] = get_args(Format)
MAX_NAMES = 50_000
MAX_SITES = 50_000
MAX_REVIEW_SAMPLES = 1500
NEVER = 2.0
"""The threshold of a species that is not on the list."""

Confidence = Annotated[float, Field(ge=0, le=1)]
AnyPath = str | PathLike[str]


class ResultOptions(Record):
    """Holds contents and never paths, so that a job can store it."""

    min_confidence: Confidence | None = None
    """None takes the model's own threshold."""
    thresholds: dict[Name, Confidence] = Field({}, max_length=MAX_NAMES)
    """By species name; these come before `min_confidence`."""
    species: tuple[Name, ...] = Field((), max_length=MAX_NAMES)
    """Report only these; empty reports all."""
    formats: tuple[Format, ...] = Field((), max_length=len(FORMATS))
    timezone: Zone = ""
    sites: tuple[Site, ...] = Field((), max_length=MAX_SITES)
    review_samples: int | None = Field(None, ge=1, le=MAX_REVIEW_SAMPLES)
    """Random samples per species in the report; None lets them grow with the amount of audio."""

    @classmethod
    def gather(
        cls,
        *,
        min_confidence: float | None = None,
        thresholds: AnyPath | Mapping[str, float] | None = None,
        species_list: AnyPath | Sequence[str] | None = None,
        formats: Iterable[str] | None = None,
        timezone: str | None = None,
        sites: AnyPath | Sequence[Site] | None = None,
        review_samples: int | None = None,
        fingerprint: str | None = None,
    ) -> "ResultOptions":
        """Read options as a user gives them. With a model's `fingerprint`, refuse another model's thresholds."""
        if isinstance(thresholds, str | PathLike):
            from birdfuse.calibration import read_thresholds

            thresholds = read_thresholds(Path(thresholds), fingerprint)
        species = _read_species_list(Path(species_list)) if isinstance(species_list, str | PathLike) else species_list
        if species is not None and not len(species):
            raise DataError(f"{species_list}: the species list is empty")
        named = ",".join([formats] if isinstance(formats, str) else formats or ())
        fields: dict[str, Any] = {
            "min_confidence": min_confidence,
            "thresholds": thresholds or {},
            "species": () if species is None else tuple(species),
            "formats": sorted({fold(name) for name in named.split(",")} - {""}),
            "review_samples": review_samples,
            "timezone": timezone or "",
            "sites": read_sites(Path(sites)) if isinstance(sites, str | PathLike) else sites or (),
        }
        if unknown := [name for name in fields["formats"] if name not in FORMATS]:
            raise DataError(f"there is no format {unknown[0]!r}; choose from {', '.join(FORMATS)}")
        try:
            return cls(**fields)
        except ValidationError as error:
            raise DataError(explain(error).replace("Value error, ", "")[:1000]) from None

    def thresholds_for(self, manifest: Manifest) -> list[float]:
        """The least confidence to report for each of the model's species, as the pipeline takes it."""
        index = _SpeciesIndex(manifest.species)
        usual = manifest.threshold if self.min_confidence is None else self.min_confidence
        own = {at: threshold for name, threshold in self.thresholds.items() for at in index.find(name)}
        listed = {at for name in self.species for at in index.find(name)}
        if self.species and not listed:
            raise DataError(f"the model knows no species on the list: {_some(self.species)}")
        return [own.get(at, usual) if at in listed or not listed else NEVER for at in range(len(manifest.species))]

    def unmatched(self, manifest: Manifest) -> list[str]:
        """The names in the species list and the thresholds that the model does not know."""
        index = _SpeciesIndex(manifest.species)
        return [name for name in dict.fromkeys([*self.species, *self.thresholds]) if not index.find(name)]

    def check(self, manifest: Manifest) -> list[str]:
        """Raise `DataError` now for what would fail after the analysis, and return warnings to show."""
        self.thresholds_for(manifest)
        if "parquet" in self.formats and not find_spec("pyarrow"):
            raise DataError("the parquet format needs pyarrow: install birdfuse[parquet]")
        names = self.unmatched(manifest)
        return [f"The model does not know these names, so they are never reported: {_some(names)}"] if names else []


class _SpeciesIndex:
    """Taxa get renamed, so a label matches by its scientific name or, failing that, by its common name."""

    def __init__(self, species: Sequence[Species]) -> None:
        self._scientific = {fold(one.scientific_name): [at] for at, one in enumerate(species)}
        self._common: dict[str, list[int]] = {}
        for at, one in enumerate(species):
            if one.common_name:
                self._common.setdefault(fold(one.common_name), []).append(at)

    def find(self, name: str) -> list[int]:
        label = Species.from_label(fold(name))
        spellings = (fold(name), label.scientific_name, label.common_name, fold(name.replace("_", " ")))
        return next((names[s] for names in (self._scientific, self._common) for s in spellings if s in names), [])


def _read_species_list(path: Path) -> list[str]:
    columns = {"scientific_name": ("species", "latin_name", "common_name", "label", "name")}
    rows = read_table(path, columns) if has_columns(path, columns) else read_headerless(path, list(columns))
    return [row["scientific_name"] for row in rows if row["scientific_name"]]


def _some(names: Sequence[str], most: int = 20) -> str:
    return ", ".join(map(repr, names[:most])) + (f" and {len(names) - most} more" if len(names) > most else "")
