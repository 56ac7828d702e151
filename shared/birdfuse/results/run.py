"""What made a set of results, as `run.json` records it."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from birdfuse.errors import DataError
from birdfuse.models import Manifest
from birdfuse.pipeline import FileResult
from birdfuse.records import Record
from birdfuse.results.options import ResultOptions

FORMAT_VERSION = 1
RUN_FILE = "run.json"


class Run(Record):
    format_version: int = FORMAT_VERSION
    manifest: Manifest
    runtime: str
    options: ResultOptions = ResultOptions()
    audio_root: str | None = None
    """The folder to which file names are relative, as `printable` spells it; None where there is no such folder."""

    @property
    def fingerprint(self) -> str:
        return self.manifest.fingerprint


@dataclass
class Totals:
    files: int = 0
    ok: int = 0
    partial: int = 0
    failed: int = 0
    duration_s: float = 0.0
    detections: int = 0

    def add(self, result: FileResult) -> None:
        self.files += 1
        setattr(self, result.status, getattr(self, result.status) + 1)
        self.duration_s += result.duration_s or 0
        self.detections += len(result.detections)


def write_run(folder: Path, run: Run, totals: Totals, notes: list[str]) -> None:
    manifest = run.manifest.model_dump(
        mode="json", exclude={"trained_on": True, "checksums": True, "channels": {"__all__": {"probe"}}}
    )
    record = run.model_dump(mode="json", exclude={"manifest"}) | {
        "totals": asdict(totals),
        "notes": notes,
        "unmatched_names": run.options.unmatched(run.manifest),
        "model": {"fingerprint": run.fingerprint, **manifest},
    }
    (folder / RUN_FILE).write_text(json.dumps(record, indent=1, ensure_ascii=False) + "\n", "utf-8")


def read_run(folder: Path) -> dict[str, Any]:
    path = folder / RUN_FILE
    try:
        record: dict[str, Any] = json.loads(path.read_text("utf-8-sig"))
        if record["format_version"] > FORMAT_VERSION:
            raise DataError(f"{path}: a newer birdfuse wrote these results; upgrade to use them")
        if not isinstance(record.get("model", {}), dict) or not isinstance(record.get("audio_root"), str | None):
            raise TypeError("its model or audio_root was changed")
    except FileNotFoundError:
        raise DataError(f"{folder}: not a folder of finished results: it has no {RUN_FILE}") from None
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise DataError(f"{path}: not a record of a birdfuse run ({error})") from None
    return record
