"""`birdfuse datasets`, `birdfuse training` and `birdfuse trainer`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from birdfuse_services.cli.terminal import visible

if TYPE_CHECKING:
    from birdfuse_services.client import Client
    from birdfuse_services.jobs.model_records import TrainingRun

app = typer.Typer()
datasets, training = typer.Typer(no_args_is_help=True), typer.Typer(no_args_is_help=True)
app.add_typer(datasets, name="datasets", help="Keep labelled recordings in the service.")
app.add_typer(training, name="training", help="Start and watch training runs in the service.")

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
Wait = Annotated[bool, typer.Option("--wait", help="Follow the run to its end.")]


@datasets.command()
def upload(
    folder: Annotated[Path, typer.Argument(help="A folder as `birdfuse train` takes it, or one of noise.")],
    name: Annotated[str | None, typer.Option(help="The data set's name. By default, the folder's.")] = None,
) -> None:
    """Make a data set hold exactly this folder's recordings and labels. Only new and changed files are sent."""
    from rich.console import Console
    from rich.progress import Progress

    from birdfuse_services.client import Client

    with Client() as client, Progress(console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task("Uploading", total=None)
        dataset = client.upload_dataset(
            name or folder.resolve().name,
            folder,
            lambda done, total: progress.update(task, completed=done, total=total),
        )
    typer.echo(f"Data set {dataset.name} holds {dataset.files} files, {dataset.size_bytes / 1e6:.1f} MB.")


@datasets.command("list")
def list_datasets(as_json: AsJson = False) -> None:
    """List the data sets."""
    from birdfuse_services.cli.listing import print_records
    from birdfuse_services.client import Client

    with Client() as client:
        found = client.datasets()
    rows = [(dataset.name, dataset.files, f"{dataset.size_bytes / 1e6:.1f}", dataset.updated_at) for dataset in found]
    print_records(found if as_json else None, ("Data set", "Files", "MB", "Updated"), rows)


@datasets.command()
def delete(name: str) -> None:
    """Delete a data set, and every file ever uploaded to it."""
    from birdfuse_services.client import Client

    with Client() as client:
        client.delete_dataset(name)
    typer.echo(f"Data set {name} is gone.")


@training.command()
def start(
    data: Annotated[list[str], typer.Argument(help="Data sets of labelled recordings.")],
    model: Annotated[str, typer.Option(help="The name to publish the new version under.")],
    noise: Annotated[str | None, typer.Option(help="A data set of recordings without birds.")] = None,
    other_species: Annotated[str | None, typer.Option(help="A data set of birds never to report.")] = None,
    recipe: Annotated[str | None, typer.Option(help="default, paper, or a TOML file.")] = None,
    seed: int = 0,
    from_scratch: Annotated[bool, typer.Option("--from-scratch", help="Do not start from the starter.")] = False,
    start_from: Annotated[str | None, typer.Option(help="A published model: NAME or NAME:VERSION.")] = None,
    add_channel: Annotated[list[str] | None, typer.Option(help="A plugin to add to --start-from's.")] = None,
    licence: Annotated[str, typer.Option(help="The licence that the data imposes on the model.")] = "",
    wait: Wait = False,
) -> None:
    """Queue a training run. Its version becomes current only if it does no worse than the current one."""
    from pydantic import ValidationError

    from birdfuse.errors import DataError
    from birdfuse.recipes import load_recipe
    from birdfuse.records import explain
    from birdfuse_services.client import Client
    from birdfuse_services.jobs.model_records import TrainingRequest, check_name

    try:
        request = TrainingRequest(
            model=check_name(model),
            data=tuple(map(check_name, data)),
            noise=noise,
            other_species=other_species,
            recipe=load_recipe(recipe) if recipe else None,
            seed=seed,
            from_scratch=from_scratch,
            start_from=start_from,
            add_channels=tuple(add_channel or ()),
            licence=licence,
        )
    except ValidationError as error:
        raise DataError(explain(error)) from error
    with Client() as client:
        _show(client, client.start_training(request), wait)


@training.command()
def status(run: str, wait: Wait = False) -> None:
    """Show a run's progress or outcome. The exit status is 1 if it failed or was cancelled."""
    from birdfuse_services.client import Client

    with Client() as client:
        _show(client, client.training_run(run), wait)


@training.command("list")
def list_runs(as_json: AsJson = False) -> None:
    """List the training runs."""
    from birdfuse_services.cli.listing import print_records
    from birdfuse_services.client import Client

    with Client() as client:
        runs = list(client.training_runs())
    rows = [(run.request.id, run.version or run.request.model, _describe(run)) for run in runs]
    print_records(runs if as_json else None, ("Run", "Model", "State"), rows)


@training.command()
def cancel(run: str) -> None:
    """Stop a training run."""
    from birdfuse_services.client import Client

    with Client() as client:
        typer.echo(f"Run {run}: {_describe(client.cancel_training(run))}")


@app.command()
def trainer(
    watch: Annotated[bool, typer.Option("--watch", help="Wait for more runs until stopped.")] = False,
    work: Annotated[Path | None, typer.Option(help="Keep checkpoints here, to resume after a restart.")] = None,
) -> None:
    """Carry out the service's queued training runs, then exit."""
    import tempfile

    from birdfuse_services.jobs.isolated import start_supervisor
    from birdfuse_services.trainer.supervisor import Supervisor

    settings = start_supervisor("trainer")
    with tempfile.TemporaryDirectory() as scratch:
        Supervisor(settings, work or Path(scratch)).run(watch)


def _show(client: "Client", run: "TrainingRun", wait: bool) -> None:
    shown = ""

    def show(run: "TrainingRun") -> None:
        nonlocal shown
        if shown != (shown := _describe(run)):
            typer.echo(f"Run {run.request.id}: {visible(shown)}")

    if wait:
        run = client.wait_for_training(run.request.id, show)
    for note in run.notes:
        typer.echo(visible(note))
    show(run)
    if run.state in ("failed", "cancelled"):
        raise typer.Exit(1)


def _describe(run: "TrainingRun") -> str:
    if run.verdict:
        return (
            f"{run.version} is published {'and' if run.verdict.promoted else 'but not'} current: {run.verdict.reason}"
        )
    if run.state == "queued":
        return "queued for `birdfuse trainer`"
    return f"{run.state}: {run.message}" if run.message else run.state
