"""`birdfuse clips`."""

from pathlib import Path
from typing import Annotated

import typer

from birdfuse_services.cli.terminal import visible

app = typer.Typer()


@app.command()
def clips(
    results: Annotated[Path, typer.Argument(help="A folder of results.")],
    out: Annotated[Path, typer.Option(help="A new folder for the clips.")],
    per_species: Annotated[int, typer.Option(help="The most clips of one species.")] = 10,
    random: Annotated[bool, typer.Option("--random/--best", help="A random sample, or the most confident.")] = False,
    seed: Annotated[int | None, typer.Option(help="Which random sample; implies --random.", show_default="0")] = None,
    padding: Annotated[float, typer.Option(help="Seconds to add before and after.")] = 1.0,
    audio: Annotated[
        Path | None, typer.Option(help="The folder of the recordings.", show_default="where they were analysed")
    ] = None,
) -> None:
    """Cut detections into a folder of WAVs per species."""
    from birdfuse.results.clips import INDEX_FILE, cut_clips

    seed = 0 if random and seed is None else seed
    cut = cut_clips(results, out, per_species=per_species, seed=seed, padding_s=padding, audio_root=audio)
    index = visible(str(out / INDEX_FILE))
    typer.echo(f"Cut {cut.clips:,} clips of {cut.species:,} species; {index} gives the source of each.")
    for problem in cut.problems:
        typer.echo(f"failed: {visible(problem)}", err=True)
    if cut.problems:
        raise typer.Exit(1)
