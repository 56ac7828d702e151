"""`birdfuse models` and `birdfuse sync`."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()
models = typer.Typer(no_args_is_help=True)
app.add_typer(models, name="models", help="Publish, list, promote and roll back the service's models.")


@models.command()
def publish(
    folder: Annotated[Path | None, typer.Argument(help="A model folder. Without one, the starter model.")] = None,
    name: Annotated[str | None, typer.Option(help="The model's name. By default, the folder's.")] = None,
    promote: Annotated[bool, typer.Option("--promote", help="Make it the version that new jobs use.")] = False,
) -> None:
    """Add a version of a model. Publishing the same model again changes nothing."""
    from birdfuse_services.client import Client
    from birdfuse_services.jobs.model_records import DEFAULT_MODEL

    with Client() as client:
        version = client.publish_model(name or (folder.resolve().name if folder else DEFAULT_MODEL), folder)
        named = client.promote_model(version.name, version.version) if promote else client.model(version.name)
    if named.current == version:
        typer.echo(f"{version} is published and current.")
    else:
        typer.echo(f"{version} is published. {named.current} stays current until: birdfuse models promote {version}")


@models.command("list")
def list_models(
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object a model.")] = False,
) -> None:
    """List every model's versions."""
    from birdfuse_services.cli.listing import print_records
    from birdfuse_services.client import Client

    with Client() as client:
        found = client.models()
    rows = [
        (
            f"{named.name}:{summary.version}",
            "current" if summary.version == named.current.version else "",
            summary.published_at,
            summary.species,
            " ".join(summary.plugins),
            "" if summary.validation_cmap is None else f"{summary.validation_cmap:.3f}",
        )
        for named in found
        for summary in named.versions
    ]
    print_records(found if as_json else None, ("Model", "", "Published", "Species", "Plugins", "cmAP"), rows)


@models.command()
def promote(model: Annotated[str, typer.Argument(metavar="NAME:VERSION")]) -> None:
    """Make a version the one that new jobs use. Jobs that exist keep theirs."""
    from birdfuse.errors import DataError
    from birdfuse_services.client import Client
    from birdfuse_services.jobs.model_records import split_version

    name, version = split_version(model)
    if version is None:
        raise DataError(f"say which version to promote, as in {name}:2; `birdfuse models list` shows them")
    with Client() as client:
        typer.echo(f"{client.promote_model(name, version).current} is current.")


@models.command()
def rollback(name: str) -> None:
    """Return to the version that was current before the last promotion."""
    from birdfuse_services.client import Client

    with Client() as client:
        typer.echo(f"{client.rollback_model(name).current} is current.")


@app.command()
def sync(
    folder: Annotated[Path, typer.Argument(help="A folder that Serving sees at the same path.")],
    watch: Annotated[bool, typer.Option("--watch", help="Keep the folder in step until stopped.")] = False,
) -> None:
    """Put the versions that are current or in use into TensorFlow Serving's folder."""
    from importlib.util import find_spec

    from birdfuse.errors import DataError, ModelError
    from birdfuse_services.fusion.sync import Sync
    from birdfuse_services.jobs.isolated import start_supervisor

    if not find_spec("tensorflow_serving"):
        raise DataError("sync needs TensorFlow: install birdfuse[service,serving,train]")
    syncer = Sync(start_supervisor("sync"), folder)
    if watch:
        syncer.watch()
    elif failed := syncer.once():
        raise ModelError(f"these cannot be served, as the log explains: {', '.join(sorted(map(str, failed)))}")
