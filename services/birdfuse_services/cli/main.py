"""Gathers the commands, and turns faults into one line and an exit status."""

import importlib
import pkgutil
import sys

import typer

from birdfuse.errors import BirdfuseError
from birdfuse_services.cli import commands
from birdfuse_services.cli.terminal import visible

NOTHING_COULD_RUN = 2

app = typer.Typer(
    help="Name the birds in audio archives.", no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)
for module in pkgutil.iter_modules(commands.__path__):
    app.add_typer(importlib.import_module(f"{commands.__name__}.{module.name}").app)


def main() -> None:
    try:
        app(prog_name="birdfuse")
    except (BirdfuseError, OSError) as error:
        typer.echo("\n".join(map(visible, f"error: {error}".splitlines())), err=True)
        sys.exit(NOTHING_COULD_RUN)
