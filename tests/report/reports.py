"""Made-up runs, and reading their reports without a browser."""

import base64
import json
import re
from contextlib import nullcontext
from datetime import datetime

import numpy as np

from benchmarks.report import made_up_manifest, numbered_species
from birdfuse.audio import RecorderMetadata
from birdfuse.pipeline import Detection, FileResult
from birdfuse.results import Output, Recording, ResultOptions, Run
from birdfuse.results.report import ReportWriter
from tests.audio.recordings import wav

RATE_HZ = 24_000


def result(file, detections=(), start=None, duration_s=60, **fields):
    """A detection is `(start_s, species)`, or that with a confidence."""
    return FileResult(
        **{"status": "ok", **fields},
        file=file,
        duration_s=duration_s,
        metadata=RecorderMetadata(started_at=start and datetime.fromisoformat(start)),
        detections=[Detection(at, at + 0.5, species, *(rest or [0.9])) for at, species, *rest in detections],
    )


def tones(duration_s, calls):
    """Faint hiss, with half a second of each `(start_s, frequency_hz)`."""
    sound = np.random.default_rng(0).normal(0, 0.001, duration_s * RATE_HZ)
    for start_s, frequency_hz in calls:
        first = round(start_s * RATE_HZ)
        sound[first : first + RATE_HZ // 2] += 0.1 * np.sin(
            2 * np.pi * frequency_hz * np.arange(RATE_HZ // 2) / RATE_HZ
        )
    return sound.astype(np.float32)


def write_wav(path, sound):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(wav(sound, RATE_HZ))


def report(folder, results, species=None, open_audio=None, is_job=False, **options):
    """Write the report into `folder`, which also holds whatever audio there is."""
    run = Run(
        manifest=made_up_manifest(species or numbered_species(3)),
        runtime="none",
        options=ResultOptions(**options),
        audio_root=None if is_job else str(folder),
    )
    writer = ReportWriter(Output(folder, run, open_audio or (lambda name: nullcontext(folder / name))))
    for one in results:
        writer.add(Recording.place(one, None, run.options.timezone))
    writer.finish()
    return folder / "report.html"


def _element(path, name):
    return re.search(f'id="{name}">([^<]*)</script>', path.read_text("utf-8"))[1]


def data_of(path):
    return json.loads(_element(path, "data"))


def clip_of(path, sample):
    return base64.b64decode(_element(path, sample["clip"]["id"]))


def table_of(page, selector):
    cells = "rows => rows.map((row) => [...row.cells].map((cell) => cell.textContent))"
    return page.locator(f"{selector} tbody tr").evaluate_all(cells)
