"""`birdfuse train`, `evaluate` and `plugins`."""

from pathlib import Path
from typing import Annotated

import typer

from birdfuse_services.cli.terminal import visible

app = typer.Typer()

Data = Annotated[list[Path], typer.Argument(help="Labelled audio: a folder per species, or audio with label tables.")]


@app.command()
def train(
    data: Data,
    out: Annotated[Path, typer.Option(help="A new folder for the model.")],
    noise: Annotated[Path | None, typer.Option(help="Recordings with no birds in them.")] = None,
    other_species: Annotated[Path | None, typer.Option(help="Labelled birds to learn but never report.")] = None,
    recipe: Annotated[str | None, typer.Option(help="default, paper, or a TOML file.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Fixes the split and every random choice.")] = 0,
    from_scratch: Annotated[
        bool, typer.Option("--from-scratch", help="Take nothing from the starter model, its licence included.")
    ] = False,
    start_from: Annotated[Path | None, typer.Option(help="Start from this model instead of the starter.")] = None,
    add_channel: Annotated[
        list[str] | None, typer.Option(help="Train only this plugin's SFIM and a new head; keep the other SFIMs.")
    ] = None,
    licence: Annotated[str, typer.Option(help="A licence that your data imposes, to record in the model.")] = "",
) -> None:
    """Train a model on your own species. Run it again to resume after an interrupt."""
    from birdfuse import training
    from birdfuse.results.report import REPORT_FILE
    from birdfuse_services.cli.training_display import TerminalObserver, print_figures

    with TerminalObserver() as observer:
        manifest = training.train(
            data,
            out,
            noise=noise,
            other_species=other_species,
            recipe=recipe,
            seed=seed,
            from_scratch=from_scratch,
            start_from=start_from,
            add_channels=add_channel or (),
            licence=licence,
            observer=observer,
        ).manifest
    print_figures(manifest.validation, manifest.threshold)
    if manifest.thin_species:
        typer.echo(f"Too little data to rely on: {', '.join(manifest.thin_species)}.")
    if manifest.licence:
        typer.echo(f"Licence: {manifest.licence}.")
    typer.echo(f"The model is in {out}, and its report is {out / REPORT_FILE}.")


@app.command()
def evaluate(
    model: Annotated[str, typer.Argument(help="A model's folder, or `starter`.")],
    data: Data,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")] = False,
) -> None:
    """Measure a model on labelled recordings: MAP, cmAP and each species' figures."""
    from birdfuse import evaluation
    from birdfuse_services.cli.training_display import print_figures

    result = evaluation.evaluate(None if model == "starter" and not Path(model).exists() else model, data)
    for note in (*result.notes, *(f"{file}: left out: {cause}" for file, cause in result.failed.items())):
        typer.echo(visible(note), err=True)
    if as_json:
        typer.echo(result.model_dump_json(indent=2))
    else:
        print_figures(result, result.threshold)
    raise typer.Exit(1 if result.failed else 0)


@app.command()
def plugins() -> None:
    """List the installed spectrogram plugins."""
    from birdfuse.errors import PluginError
    from birdfuse.spectrograms import installed_plugins, plugin_class

    for name, (entry, *_) in installed_plugins().items():
        try:
            plugin = plugin_class(name)
        except PluginError as error:
            typer.echo(f"{name}: unusable: {error}")
            continue
        summary = (plugin.__doc__ or "").strip().partition("\n")[0]
        typer.echo(f"{name} {plugin.version} (from {entry.dist.name if entry.dist else entry.module})  {summary}")
        typer.echo(f"    {plugin.Parameters.model_construct().model_dump_json()}")
