"""The result options that `identify` and `submit` share. `ResultOptions.gather` takes them by the same names."""

from pathlib import Path
from typing import Annotated

import typer

_PANEL = "Results"

MinConfidence = Annotated[
    float | None,
    typer.Option(
        "--min-confidence",
        help="Report detections at or above this, from 0 to 1. With 0, species.csv scores every species in every file.",
        show_default="the model's threshold",
        rich_help_panel=_PANEL,
    ),
]
Thresholds = Annotated[
    Path | None,
    typer.Option("--thresholds", help="A threshold per species, from `birdfuse calibrate`.", rich_help_panel=_PANEL),
]
SpeciesList = Annotated[
    Path | None,
    typer.Option("--species-list", help="Report only the species in this file, one a line.", rich_help_panel=_PANEL),
]
Formats = Annotated[
    list[str] | None,
    typer.Option(
        "--format",
        metavar="NAME",
        help="Also export as raven, audacity, kaleidoscope, birdnet-csv or parquet. May be repeated.",
        rich_help_panel=_PANEL,
    ),
]
Timezone = Annotated[
    str | None,
    typer.Option(
        "--timezone",
        metavar="ZONE",
        help="The zone of times that state none, and of the daily tables: America/Puerto_Rico, or UTC-4.",
        rich_help_panel=_PANEL,
    ),
]
Sites = Annotated[
    Path | None,
    typer.Option(
        "--sites",
        help="A CSV that gives each folder or recorder_id a site, latitude, longitude and timezone.",
        rich_help_panel=_PANEL,
    ),
]
ReviewSamples = Annotated[
    int | None,
    typer.Option(
        "--review-samples",
        help="Random samples per species in the report.",
        show_default="more for more audio",
        rich_help_panel=_PANEL,
    ),
]
