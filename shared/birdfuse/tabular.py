"""The one reader for the tables that users give us, and the guard for text that we write into tables."""

import csv
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from birdfuse.errors import DataError

MAX_TABLE_BYTES = 256 * 2**20
MAX_LINES_ABOVE_HEADER = 50

Columns = Mapping[str, Sequence[str]]
"""Our name for each column, and its other names, best first. Case, spacing and punctuation do not count."""

_HEAD_CHARACTERS = 2**16
_FORMULA = r"[\s']*[=+\-@\uff1d\uff0b\uff0d\uff20]|'*[\t\r\n]"
_DECIMAL = re.compile(r"[+-]?\d*([.,])\d+")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([.,'\u2019\s])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_QUOTED_CELL = re.compile(r'("(?:[^"]|"")*+")(?: +(?=[,;\t\r]|$))?')
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]\d(?:[.,]\d+)?)")


def as_text(cell: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula. Not for numbers."""
    return f"'{cell}" if re.match(_FORMULA, cell) else cell


def from_text(cell: str) -> str:
    """Undo `as_text`."""
    return cell[1:] if cell.startswith("'") and re.match(_FORMULA, cell[1:]) else cell


def fold(text: str) -> str:
    """The form in which texts that differ only in case, spacing or Unicode composition are equal."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


@dataclass(frozen=True, slots=True)
class Row:
    """A line of a table. `row[column]` is its trimmed text, empty where the cell or the column is missing."""

    path: Path
    line: int
    cells: Mapping[str, str]
    decimal_marks: frozenset[str]
    """The marks that this table uses before decimals, which settle what `1,234` means."""

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def fault(self, cause: str) -> DataError:
        return DataError(f"{self.path}, line {self.line}: {cause}")

    def text(self, column: str) -> str:
        """A cell that must not be empty."""
        if not self[column]:
            raise self.fault(f"{column} is empty")
        return self[column]

    def number(self, column: str, low: float = -math.inf, high: float = math.inf) -> float:
        """A finite number from `low` to `high`, written with a decimal point or comma."""
        cell = self.text(column)
        digits = cell.replace("\N{MINUS SIGN}", "-").removesuffix("%").strip()
        if unsure := _MAYBE_THOUSANDS.fullmatch(digits):
            if unsure[1] not in self.decimal_marks:
                raise self.fault(f"{column} {cell!r} may hold decimals or thousands; write it as 1234 or 1.2340")
        elif grouped := _THOUSANDS.fullmatch(digits):
            digits = digits.replace(grouped[1], "")
        try:
            value = float(digits.replace(",", ".") + ("e-2" if cell.endswith("%") else ""))
        except ValueError:
            value = math.nan
        if not math.isfinite(value) or "_" in cell:
            raise self.fault(f"{column} {cell!r} is not a number")
        if not low <= value <= high:
            raise self.fault(f"{column} {cell!r} is {f'below {low:g}' if value < low else f'above {high:g}'}")
        return value

    def seconds(self, column: str) -> float:
        """A time within a recording: seconds, `M:SS.f` or `H:MM:SS.f`."""
        if clock := _CLOCK.fullmatch(self[column]):
            return int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3].replace(",", "."))
        return self.number(column, low=0)


def read_table(path: Path, required: Columns, optional: Columns | None = None) -> list[Row]:
    """Read the rows under the first line that names every `required` column. Other columns are dropped."""
    with _open(path) as file:
        file.read(1)  # A file that is not text is reported as that, not as lacking a header.
    delimiter, header_line, header = _nearest_header(path, required)
    if missing := [name for name in required if name not in _positions(header, required)]:
        wanted = ", ".join(f"{name} (or {', '.join(required[name])})" if required[name] else name for name in missing)
        raise DataError(f"{path}: no header row with a column for {wanted}; found {', '.join(header)[:200]!r}")
    positions = _positions(header, {**required, **(optional or {})})
    for position in positions.values():
        if [_key(cell) for cell in header].count(_key(header[position])) > 1:
            raise DataError(f"{path}, line {header_line}: two columns are named {header[position]!r}")

    def body() -> Iterator[tuple[int, dict[str, str]]]:
        for line, cells in _lines(path, delimiter, skip=header_line):
            if any(cells[len(header) :]):
                raise DataError(f"{path}, line {line}: more cells than the header; quote any that hold {delimiter!r}")
            if cells != header:  # Tables that were joined end to end repeat it.
                yield line, {name: cells[at] if at < len(cells) else "" for name, at in positions.items()}

    return _rows(path, body(), delimiter)


def read_headerless(path: Path, names: Sequence[str]) -> list[Row]:
    """Read a tab-separated table with no header, giving `names` to its first columns."""
    return _rows(path, ((line, dict(zip(names, cells, strict=False))) for line, cells in _lines(path, "\t")), "\t")


def has_columns(path: Path, columns: Columns) -> bool:
    """Whether a file, which need not be a table at all, has a header with all these columns."""
    return len(_positions(_nearest_header(path, columns)[2], columns)) == len(columns)


def first_lines(path: Path) -> list[str]:
    """The top of a file, for telling its format. Bad bytes pass here, so that reading it can report them."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(_HEAD_CHARACTERS).replace("\0", "").split("\n")[: MAX_LINES_ABOVE_HEADER + 1]
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from None


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", fold(name))


def _positions(header: Sequence[str], columns: Columns) -> dict[str, int]:
    keys = {_key(cell): position for position, cell in enumerate(header)}
    found = {name: [keys[key] for key in map(_key, (name, *others)) if key in keys] for name, others in columns.items()}
    return {name: positions[0] for name, positions in found.items() if positions}


def _nearest_header(path: Path, columns: Columns) -> tuple[str, int, list[str]]:
    """The delimiter, line number and cells of the first line that names the most of `columns`."""
    best: tuple[str, int, list[str]] = (",", 0, [])
    best_count = -1
    for number, line in enumerate(first_lines(path), 1):
        for delimiter in sorted(",;\t", key=line.count, reverse=True) if line.strip() else ():
            cells = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
            if (count := len(_positions(cells, columns))) == len(columns):
                return delimiter, number, cells
            if count > best_count:
                best, best_count = (delimiter, number, cells), count
    return best


def _lines(path: Path, delimiter: str, skip: int = 0) -> Iterator[tuple[int, list[str]]]:
    """Yield each row that is not empty, with the number of the line on which it starts."""
    with _open(path) as file:
        # Space after a closing quote is harmless, but strict mode would refuse it.
        lines = (_QUOTED_CELL.sub(r"\1", line) if '" ' in line else line for line in islice(file, skip, None))
        start = skip + 1
        for line in lines:
            # Raven and Audacity quote nothing, so an open quote in a tabbed note must not swallow the rows below it.
            below = () if delimiter == "\t" else lines
            reader = csv.reader(chain([line], below), delimiter=delimiter, skipinitialspace=True, strict=True)
            try:
                cells = next(reader)
            except csv.Error as error:
                if reader.line_num > 1 or len(line) > csv.field_size_limit():
                    cause = f"a quote is left open or a cell is too long ({error})"
                    raise DataError(f"{path}, line {start}: {cause}") from None
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))  # It hid no other row.
            if any(cells := [from_text(cell.replace("\0", "").strip()) for cell in cells]):
                yield start, cells
            start += reader.line_num


@contextmanager
def _open(path: Path) -> Iterator[TextIO]:
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise DataError(f"{path}: a table may hold {MAX_TABLE_BYTES >> 20} MB at most; split it")
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield file
    except UnicodeDecodeError:
        raise DataError(f"{path}: not UTF-8 text; save it again as 'CSV UTF-8'") from None
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from None


def _rows(path: Path, lines: Iterable[tuple[int, dict[str, str]]], delimiter: str) -> list[Row]:
    body = list(lines)
    decimals = (_DECIMAL.fullmatch(cell) for _, cells in body for cell in cells.values())
    seen = frozenset(match[1] for match in decimals if match and not _MAYBE_THOUSANDS.fullmatch(match[0]))
    marks = seen or frozenset(".," if delimiter == ";" else ".")
    return [Row(path, line, cells, marks) for line, cells in body]
