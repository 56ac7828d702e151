"""Prints records for people or for programs."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from pydantic import BaseModel
from rich.console import Console
from rich.table import Table

from birdfuse_services.cli.terminal import visible


def print_records(records: Iterable[BaseModel] | None, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print each record as a line of JSON or, with none given, the rows as a table."""
    if records is not None:
        for record in records:
            print(record.model_dump_json())
        return
    table = Table(*header, box=None, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    for row in rows:
        table.add_row(
            *(
                f"{cell.astimezone():%Y-%m-%d %H:%M}" if isinstance(cell, datetime) else visible(str(cell))
                for cell in row
            )
        )
    Console(markup=False, highlight=False, emoji=False).print(table)
