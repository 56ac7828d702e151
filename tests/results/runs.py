"""Made-up results, written without a model."""

import csv
from contextlib import nullcontext

from benchmarks.report import made_up_manifest
from birdfuse.audio import RecorderMetadata
from birdfuse.pipeline import Detection, FileResult
from birdfuse.results import ResultOptions, Run, locate_audio, write_results
from birdfuse.species import Species

LABELS = ("Turdus merula_Blackbird", "Parus major_Great Tit", "frog")
MANIFEST = made_up_manifest([Species.from_label(label) for label in LABELS])


def heard(file, *bouts, duration_s=60, rate_hz=48_000, **metadata):
    """A bout is `(start_s, species, confidence)`, and lasts 1.5 s."""
    return FileResult(
        file=file,
        status="ok",
        duration_s=duration_s,
        rate_hz=rate_hz,
        metadata=RecorderMetadata(**metadata),
        detections=[Detection(start_s, start_s + 1.5, species, confidence) for start_s, species, confidence in bouts],
        scores=[max((bout[2] for bout in bouts if bout[1] == at), default=0.01) for at in range(len(LABELS))],
    )


def write(out, results, root=None, **options):
    run = Run(manifest=MANIFEST, runtime="none", options=ResultOptions.gather(**options), audio_root=root and str(root))
    return write_results(results, out, run, lambda file: nullcontext(locate_audio(out, file)))


def rows(path, *columns, delimiter=","):
    """These columns of each row: a tuple, or the cell alone where one is asked for."""
    with path.open(encoding="utf-8", newline="") as file:
        table = list(csv.DictReader(file, delimiter=delimiter))
    return [tuple(row[name] for name in columns) if len(columns) > 1 else row[columns[0]] for row in table]


def contents(folder):
    """Every visible file's bytes, by relative name."""
    paths = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    return {name: path.read_bytes() for name, path in paths.items() if "/." not in f"/{name}"}
