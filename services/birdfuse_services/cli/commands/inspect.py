"""`birdfuse inspect`."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Annotated

import typer

from birdfuse_services.cli.terminal import visible

if TYPE_CHECKING:
    from rich.table import Table

    from birdfuse.inspection import Inspection
    from birdfuse.labels import LabelledSet

BIN_EDGES_MS = (0, 50, 100, 150, 200, 250, 300, 400, 500, 750, 1000, math.inf)
BAR_WIDTH = 40

app = typer.Typer()


@app.command()
def inspect(data: Annotated[list[Path], typer.Argument(help="Labelled folders or tables, as for train.")]) -> None:
    """Show what labelled data holds, its bad files, and the window that suits it."""
    from rich.console import Console
    from rich.progress import Progress

    from birdfuse.inspection import inspect_labels
    from birdfuse.labels import read_labels

    labelled = read_labels(data)
    errors = Console(stderr=True)
    with Progress(console=errors, transient=True, disable=not errors.is_terminal) as progress:
        task = progress.add_task("Reading", total=len(labelled.recordings))
        found = inspect_labels(labelled, lambda: progress.advance(task))

    console = Console(markup=False, highlight=False, emoji=False)
    console.print(_table(labelled, found))
    duplicates = [" = ".join(map(str, paths)) for paths in found.duplicates]
    lines = [
        f"\n{visible(labelled.grouping)}",
        *map(visible, labelled.notes),
        *_listed("Duplicates", duplicates),
        *_listed("Unreadable", [f"{path}: {cause}" for path, cause in found.unreadable.items()]),
        *_listed("Usable in part", [f"{path}: {cause}" for path, cause in found.flawed.items()]),
        *_plot(found, "#" if console.options.ascii_only else "\N{FULL BLOCK}"),
    ]
    typer.echo("\n".join(lines).encode(console.encoding, "backslashreplace").decode(console.encoding))
    if found.unreadable:
        raise typer.Exit(1)


def _table(labelled: "LabelledSet", found: "Inspection") -> "Table":
    from rich.table import Column, Table

    figures = (Column(title, justify="right") for title in ("Recordings", "Groups", "Minutes", "Syllable (ms)"))
    table = Table(Column("Species", overflow="fold"), *figures, box=None, pad_edge=False)
    rows = [(species.scientific_name, found.species[species.scientific_name]) for species in labelled.species]
    for name, tally in [*rows, ("(non-events)", found.non_events)]:
        typical = f"{1000 * median(tally.syllables_s):.0f}" if tally.syllables_s else "-"
        counts = str(tally.recordings), str(len(tally.groups))
        table.add_row(visible(name), *counts, f"{tally.labelled_s / 60:.2f}", typical)
    return table


def _listed(title: str, items: Sequence[str]) -> list[str]:
    return [f"{title}: {len(items) or 'none'}", *(f"  {visible(item)}" for item in items)]


def _plot(found: "Inspection", block: str) -> Iterator[str]:
    from birdfuse.inspection import WINDOWS_S

    if (window_s := found.suggested_window_s) is None:
        yield "\nNo clear syllables were found, so no window is suggested."
        return
    count = sum(len(tally.syllables_s) for tally in found.species.values())
    yield f"\nLengths of {count} syllables, with each species counting equally"
    shares = [high - low for low, high in pairwise(found.share_within(edge / 1000) for edge in BIN_EDGES_MS)]
    for (low, high), share in zip(pairwise(BIN_EDGES_MS), shares, strict=True):
        span = f"over {low}" if high == math.inf else f"{low}-{high}"
        yield f"{span:>10} ms {share:4.0%} {block * round(BAR_WIDTH * share / max(shares))}".rstrip()
    yield "Syllables that fit: " + ", ".join(f"{found.share_within(one):.0%} in {1000 * one:g} ms" for one in WINDOWS_S)
    yield f"Suggested window: {1000 * window_s:g} ms (`window_s = {window_s:g}` in a --recipe file)"
