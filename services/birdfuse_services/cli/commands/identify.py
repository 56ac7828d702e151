"""`birdfuse identify`."""

import gc
import os
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from datetime import timedelta
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from birdfuse_services.cli import result_options as options
from birdfuse_services.cli.terminal import visible

if TYPE_CHECKING:
    from birdfuse.local import Progress, Summary
    from birdfuse.models import Precision

SOME_FAILED, INTERRUPTED = 1, 130
PROBLEMS_SHOWN = 5
BAR_INTERVAL_S, LOG_INTERVAL_S = 0.25, 30

app = typer.Typer()


@app.command()
def identify(
    paths: Annotated[list[Path], typer.Argument(help="Recordings, or folders that hold them.", readable=False)],
    out: Annotated[Path, typer.Option(help="The folder for the results. A run that was stopped there goes on.")],
    model: Annotated[Path | None, typer.Option(help="A model folder.", show_default="the starter model")] = None,
    workers: Annotated[int | None, typer.Option(help="How many processes.", show_default="one per core")] = None,
    precision: Annotated[str, typer.Option(help="int8, or the slower float32.")] = "int8",
    min_confidence: options.MinConfidence = None,
    thresholds: options.Thresholds = None,
    species_list: options.SpeciesList = None,
    formats: options.Formats = None,
    timezone: options.Timezone = None,
    sites: options.Sites = None,
    review_samples: options.ReviewSamples = None,
) -> None:
    """Name the birds in recordings, on this machine."""
    started_s = time.monotonic()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Its idle threads would spin on the workers' cores.
    gc.disable()  # Imports make many objects and no garbage.
    from birdfuse import local
    from birdfuse.models import Model

    gc.freeze()
    gc.enable()
    loaded = Model.load(model)
    if model is None:
        typer.echo(
            f"Using the starter model. It knows only {len(loaded.manifest.species)} birds of Puerto Rico, and is for "
            f"non-commercial use ({loaded.manifest.licence}).\nFor other birds, train your own with "
            "`birdfuse train DATA --out MODEL`, then add `--model MODEL` here."
        )
    try:
        with _Display() as display:
            summary = local.identify(
                paths,
                out,
                model=loaded,
                workers=workers,
                precision=cast("Precision", precision),
                min_confidence=min_confidence,
                thresholds=thresholds,
                species_list=species_list,
                formats=formats,
                timezone=timezone,
                sites=sites,
                review_samples=review_samples,
                progress=display.show,
            )
    except KeyboardInterrupt:
        typer.echo("Stopped. Finished files are kept: run the same command to go on.", err=True)
        raise typer.Exit(INTERRUPTED) from None
    display.warn(*summary.notes)
    _summarise(summary, out, time.monotonic() - started_s)
    if summary.failed:
        raise typer.Exit(SOME_FAILED)


class _Display(ExitStack):
    """A bar on a terminal, and a line now and then in a log. It starts no thread, so workers can be forked."""

    def __init__(self) -> None:
        super().__init__()
        self._warned: set[str] = set()
        self._on_terminal = sys.stderr.isatty()
        self._draw: Callable[[float, str], None] | None = None
        self._drawn_s = time.monotonic()

    def warn(self, *notes: str) -> None:
        for note in notes:
            if note not in self._warned:
                self._warned.add(note)
                typer.echo(f"warning: {visible(note)}", err=True)

    def show(self, state: "Progress") -> None:
        self.warn(*state.notes)
        finished = state.done == state.files
        due = time.monotonic() - self._drawn_s >= (BAR_INTERVAL_S if self._on_terminal else LOG_INTERVAL_S)
        if not due and not (finished and self._draw):
            return
        self._drawn_s = time.monotonic()
        counts = f"{state.done:,} of {state.files:,} files" + (f", {state.failed:,} failed" if state.failed else "")
        text = f"{counts}; writing results" if finished else counts
        if self._on_terminal:
            self._draw = self._draw or self._open_bar()
            self._draw(state.share, text)
        else:
            typer.echo(f"{state.share:4.0%}  {text}", err=True)

    def _open_bar(self) -> Callable[[float, str], None]:
        from rich.console import Console
        from rich.progress import Progress as Bar

        bar = self.enter_context(Bar(console=Console(stderr=True), auto_refresh=False, transient=True))
        task = bar.add_task("", total=1)
        return lambda share, text: bar.update(task, completed=share, description=text, refresh=True)


def _summarise(summary: "Summary", out: Path, elapsed_s: float) -> None:
    statuses = f"{summary.ok:,} ok, {summary.partial:,} partial, {summary.failed:,} failed"
    reused = f" ({summary.reused:,} from an earlier run)" if summary.reused else ""
    typer.echo(f"Files:       {summary.files:,}{reused}: {statuses}")
    speed = f", {summary.analysed_s / elapsed_s:,.0f} times real time" if summary.analysed_s > elapsed_s else ""
    typer.echo(f"Audio:       {timedelta(seconds=round(summary.duration_s))}, in {elapsed_s:.1f} s{speed}")
    typer.echo(f"Detections:  {summary.detections:,}")
    typer.echo(visible(f"Results:     {out}; open {out / 'report.html'} to look and listen"))
    if problems := summary.failed + summary.partial:
        rows = (row for row in summary.iter_files() if row.status != "ok")
        for row in islice(rows, min(problems, PROBLEMS_SHOWN)):
            typer.echo(visible(f"{row.status}: {row.file}: {row.message}"), err=True)
        if problems > PROBLEMS_SHOWN:
            typer.echo(f"and {problems - PROBLEMS_SHOWN:,} more, each with its cause in files.csv", err=True)
