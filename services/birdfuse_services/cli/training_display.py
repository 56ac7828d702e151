"""Training's progress and a model's figures, for a terminal or a log."""

from typing import Self

from rich.console import Console
from rich.progress import Progress, TaskID
from rich.table import Column, Table

from birdfuse.models.manifest import Figures
from birdfuse_services.cli.terminal import visible


class TerminalObserver:
    """Draws a bar for each stage; a log gets a line for each tenth instead."""

    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
        self._bars = Progress(console=self._console, disable=not self._console.is_terminal, refresh_per_second=2)
        self._tasks: dict[str, TaskID] = {}
        self._tenths: dict[str, int] = {}

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bars.stop()

    def note(self, message: str) -> None:
        self._console.print(visible(message))

    def progress(self, stage: str, done: int, total: int) -> None:
        if stage not in self._tasks:
            self._tasks[stage] = self._bars.add_task(stage, total=total)
        self._bars.update(self._tasks[stage], completed=done)
        if self._bars.disable and (tenths := 10 * done // total) > self._tenths.get(stage, 0):
            self._tenths[stage] = tenths
            self.note(f"{stage}: {done} of {total}")


def print_figures(figures: Figures, threshold: float) -> None:
    headings = ("Recordings", "Average precision", "Accuracy", "Precision", "Recall")
    table = Table("Species", *(Column(heading, justify="right") for heading in headings), box=None)
    for each in figures.species:
        values = each.average_precision, each.accuracy, each.precision, each.recall
        table.add_row(visible(each.scientific_name), str(each.recordings), *map(_figure, values))
    console = Console(markup=False, emoji=False, highlight=False)
    console.print(table)
    console.print(
        f"MAP {_figure(figures.map)} and cmAP {_figure(figures.cmap)} on {figures.recordings} recordings. "
        f"Precision and recall are at the model's threshold, {threshold:g}.",
        soft_wrap=True,
    )
    if any(each.average_precision is None for each in figures.species):
        console.print("A dash means that the recordings held nothing to measure that figure on.", soft_wrap=True)


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"
