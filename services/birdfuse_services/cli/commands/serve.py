"""`birdfuse up`, and `birdfuse serve` and `birdfuse worker` for each of its parts."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from birdfuse.errors import DataError

if TYPE_CHECKING:
    from birdfuse_services.jobs.backend import Backend

PANEL = "Running a service"
Port = Annotated[int, typer.Option(min=1, max=65_535, help="The API's port.")]

app = typer.Typer()
serve = typer.Typer(
    help="Run the API or the reconciler. Settings come from BIRDFUSE_* variables.", no_args_is_help=True
)
worker = typer.Typer(help="Work on one queue. Settings come from BIRDFUSE_* variables.", no_args_is_help=True)
app.add_typer(serve, name="serve", rich_help_panel=PANEL)
app.add_typer(worker, name="worker", rich_help_panel=PANEL)


@app.command(rich_help_panel=PANEL)
def up(
    data: Annotated[Path, typer.Option(help="The folder that keeps jobs, models and logs.")] = Path("birdfuse-data"),
    port: Port = 8000,
) -> None:
    """Run the whole service on this machine, until Ctrl-C."""
    _prepare()
    from birdfuse_services.cli.local_service import run

    run(data, port)


@serve.command()
def api(host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1", port: Port = 8000) -> None:
    """Serve the HTTP API."""
    backend = _backend()
    from birdfuse_services.api import server

    server.serve(backend, host, port)


@serve.command()
def reconciler() -> None:
    """Find lost work and send it again."""
    backend = _backend()
    from birdfuse_services.reconciler.loop import Reconciler

    Reconciler(backend).serve()


@worker.command()
def segment() -> None:
    """List and probe files, and cut their windows."""
    backend = _backend()
    from birdfuse_services.segmenter.worker import SegmentWorker

    SegmentWorker(backend).serve()


@worker.command()
def spectrogram(plugin: Annotated[str, typer.Argument(help="stft, mel, chirplet, or an installed plugin.")]) -> None:
    """Draw windows with one plugin."""
    backend = _backend()
    from birdfuse_services.spectrogram.worker import SpectrogramWorker

    SpectrogramWorker(backend, plugin).serve()


@worker.command()
def fusion() -> None:
    """Score images, and write jobs' results."""
    backend = _backend()
    if backend.settings.serving_address and not find_spec("tensorflow_serving"):
        raise DataError("BIRDFUSE_SERVING_ADDRESS needs the Serving client: install birdfuse[serving]")
    from birdfuse_services.fusion.worker import FusionWorker

    FusionWorker(backend).serve()


def _prepare() -> None:
    if not find_spec("celery"):
        raise DataError("this command needs the service's packages: install birdfuse[service]")
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Its idle threads would spin on other workers' cores.


def _backend() -> "Backend":
    _prepare()
    from birdfuse_services.jobs.backend import Backend

    return Backend.open()
