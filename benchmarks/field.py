"""Time many files, reruns, exports and clips at two sizes, and the cost of bookkeeping on an archive."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import soundfile

from birdfuse import synthetic
from birdfuse.audio import RecorderMetadata, find_audio, probe
from birdfuse.local import identification, identify, journal
from birdfuse.models import Model
from birdfuse.pipeline import Detection, FileResult
from birdfuse.results import FORMATS, ResultOptions, Run, write_results
from birdfuse.results.clips import cut_clips

FILES_A_FOLDER = 1000
DETECTIONS_A_FILE = 10
FIRST_START = datetime(2026, 5, 1)


def write_cards(root: Path, files: int) -> list[str]:
    """Two-second recordings. Each folder's are hard links to one, so they take no room."""
    sound = synthetic.soundscape(2, [(0.5, 0)], np.random.default_rng(0))
    names = [
        f"site{n // FILES_A_FOLDER:03}/{FIRST_START + timedelta(minutes=10 * (n % FILES_A_FOLDER)):%Y%m%d_%H%M%S}.WAV"
        for n in range(files)
    ]
    for number, name in enumerate(names):
        if number % FILES_A_FOLDER:
            (root / name).hardlink_to(root / names[number - number % FILES_A_FOLDER])
        else:
            (root / name).parent.mkdir(parents=True)
            soundfile.write(root / name, sound, 48_000)
    return names


def time_command(*arguments: object) -> str:
    # A child's peak memory starts from its parent's, so a bare interpreter stands between.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)"
    )
    line = [sys.executable, "-c", measure, sys.executable, "-m", "birdfuse_services.cli", *map(str, arguments)]
    started_s = time.perf_counter()
    peak_mb = int(subprocess.check_output(line))
    return f"{time.perf_counter() - started_s:.2f} s, {peak_mb} MB in the largest process"


def time_call(function: Callable[..., object], *arguments: Any, **options: Any) -> float:
    started_s = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - started_s


def time_size(folder: Path, files: int, model: Model) -> None:
    names = write_cards(cards := folder / "cards", files)
    print(f"{files:,} files")
    for label in ("first run", "rerun with nothing new"):
        print(f"  {label}: {time_command('identify', cards, '--out', folder / 'out', '--model', model.folder)}")
    species = len(model.manifest.species)
    made_up = FileResult(
        file="",
        status="ok",
        duration_s=2,
        metadata=RecorderMetadata(started_at=FIRST_START),
        detections=tuple(Detection(n / 10, n / 10 + 0.5, n % species, 0.9) for n in range(DETECTIONS_A_FILE)),
        scores=(0.9,) * species,
    )
    print(f"  writing {files * DETECTIONS_A_FILE:,} made-up detections")
    for name in ("", *FORMATS):
        options = ResultOptions.gather(formats=[name], timezone="America/Puerto_Rico")
        run = Run(manifest=model.manifest, runtime="none", options=options, audio_root=str(cards))
        results = (made_up.model_copy(update={"file": file}) for file in names)
        elapsed_s = time_call(write_results, results, folder / f"out-{name}", run, lambda f: (cards / f).open("rb"))
        print(f"    tables and report{name and f', with {name}'}: {elapsed_s:.2f} s")
    for label, seed in (("best", None), ("random", 0)):
        elapsed_s = time_call(cut_clips, folder / "out-", folder / label, per_species=50, seed=seed)
        print(f"    clips, {label} 50 per species: {elapsed_s:.2f} s")


def time_bookkeeping(archive: Path, out: Path, model: Model) -> None:
    """An upper bound: the probe does more than read metadata, and the journal is written while workers run."""
    whole = time_command("identify", archive, "--out", out / "whole", "--model", model.folder)
    spent: defaultdict[str, float] = defaultdict(float)

    def timed(part: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(*arguments: Any) -> Any:
            started_s = time.perf_counter()
            result = function(*arguments)
            spent[part] += time.perf_counter() - started_s
            return result

        return wrapper

    parts = [("resume", journal.Journal, name) for name in ("holds", "put")]
    with ExitStack() as patches:
        for part, owner, name in [*parts, ("tables and report", identification, "write_results")]:
            patches.enter_context(patch.object(owner, name, timed(part, getattr(owner, name))))
        identify(archive, out / "parts", model=model)
    root, names = find_audio([archive])
    for name in names:
        timed("metadata", probe)(root / name, name)
    with ExitStack() as stack:
        timed("resume", stack.enter_context)(journal.open_journal(out / "empty", ""))
        timed("resume", stack.close)()
    added_s, whole_s = sum(spent.values()), float(whole.split()[0])
    print(f"{archive}: {whole}, on {len(os.sched_getaffinity(0))} cores")
    print("  " + ", ".join(f"{part} {seconds:.3f} s" for part, seconds in spent.items()))
    print(f"  together they add {added_s / (whole_s - added_s):.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, nargs="*", default=[100, 100_000])
    parser.add_argument("--archive", type=Path, help="a folder of real recordings")
    parser.add_argument("--model", type=Path, help="the starter model if absent")
    given = parser.parse_args()
    loaded = Model.load(given.model)
    with tempfile.TemporaryDirectory() as scratch:
        if given.archive:
            time_bookkeeping(given.archive, Path(scratch), loaded)
        for count in given.files:
            time_size(Path(scratch, str(count)), count, loaded)
