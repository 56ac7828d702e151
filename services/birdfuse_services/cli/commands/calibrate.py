"""`birdfuse calibrate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from birdfuse_services.cli.terminal import visible

if TYPE_CHECKING:
    from birdfuse.calibration import Calibration

app = typer.Typer()


@app.command()
def calibrate(
    verdicts: Annotated[list[Path], typer.Argument(help="Verdict files saved from the report.")],
    out: Annotated[Path, typer.Option(help="Where to write the thresholds.")] = Path("thresholds.csv"),
    precision: Annotated[float, typer.Option(help="The share of detections that must be right.")] = 0.9,
    certainty: Annotated[float, typer.Option(help="How sure to be that a threshold gives that precision.")] = 0.9,
) -> None:
    """Turn reviewed detections into a threshold per species."""
    from rich.console import Console
    from rich.table import Table

    from birdfuse import calibration
    from birdfuse.errors import DataError
    from birdfuse.labels.verdicts import read_verdicts
    from birdfuse.tabular import has_columns

    if out.is_dir() or (out.is_file() and out.stat().st_size and not has_columns(out, calibration.THRESHOLD_COLUMNS)):
        raise DataError(f"{out}: already exists, and is not a table of thresholds; give --out the name of another file")
    agreed, disputed = read_verdicts(verdicts)
    results = calibration.calibrate(agreed, precision, certainty)
    calibration.write_thresholds(results, out)

    console = Console(markup=False, highlight=False, emoji=False)
    table = Table("Species", "Verdicts", "Threshold", "Evidence", box=None)
    for result in results:
        threshold = result.status if result.threshold is None else f"{result.threshold:g}"
        table.add_row(visible(result.scientific_name), str(result.verdicts), threshold, _evidence(result))
    console.print(table)
    if disputed:
        first = f"{visible(disputed[0].file)} at {disputed[0].start_s:g} s"
        typer.echo(f"Not counted, as they are judged both right and wrong ({len(disputed)}): the first is {first}.")
    found = sum(result.threshold is not None for result in results)
    typer.echo(f"\n{found} of {len(results)} species reach precision {precision:g} with certainty {certainty:g}.")
    if found < len(results):
        typer.echo("The others keep the usual threshold, at which that precision is not shown.")
    typer.echo(f"Wrote {out}. Use it with: birdfuse identify --thresholds {out}")


def _evidence(result: "Calibration") -> str:
    from birdfuse.calibration import verdicts_needed

    counts = f"{result.right} of the top {result.judged} right"
    if result.status != "too few":
        return counts
    needed = verdicts_needed(result.precision, result.certainty, wrong=result.judged - result.right)
    return f"{counts}; needs {needed - result.judged} more right"
