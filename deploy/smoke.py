"""Check a deployment: submit a small job, and compare its results with `identify`'s on this machine.

It reads BIRDFUSE_URL and BIRDFUSE_TOKEN, deletes its job, and exits with 0 only if all is well.
"""

import argparse
import csv
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

from birdfuse import BirdfuseError, Model, identify, synthetic
from birdfuse.results import ResultOptions
from birdfuse.results.run import read_run
from birdfuse_services.client import Client
from birdfuse_services.jobs.records import JobStatus

RATE_HZ = 48_000
# Tables round their scores, and int8 arithmetic differs between processors.
TOLERANCES = {"float32": 0.002, "int8": 0.03}


def write_archive(folder: Path) -> dict[str, str]:
    """Return the status that each file must get."""
    folder.mkdir()
    for index in range(len(synthetic.SPECIES)):
        sound = synthetic.soundscape(10, [(2, index), (6, index)], np.random.default_rng(index), RATE_HZ)
        soundfile.write(folder / f"{index}.{'flac' if index % 2 else 'wav'}", sound, RATE_HZ)
    statuses = {path.name: "ok" for path in folder.iterdir()}
    (folder / "broken.wav").write_text("not audio")
    return statuses | {"broken.wav": "failed"}


def run_job(client: Client, archive: Path, out: Path, model: str, timeout_s: float) -> JobStatus:
    deadline = time.monotonic() + timeout_s

    def check_time(job: JobStatus) -> None:
        if time.monotonic() > deadline:
            raise BirdfuseError("\n  ".join([f"the job is not done after {timeout_s:g} s", *job.waiting_for]))

    job = client.submit(archive, model=model, options=ResultOptions(min_confidence=0))
    try:
        job = client.wait(job.id, check_time)
        if job.state != "done":
            raise BirdfuseError(f"the job ended as {job.state}: {job.message}")
        client.download_results(job.id, out)
    finally:
        client.delete(job.id)
    return job


def read_rows(table: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(table.read_text("utf-8-sig").splitlines()))


def read_scores(folder: Path) -> dict[tuple[str, str], float]:
    return {(row["file"], row["scientific_name"]): float(row["score"]) for row in read_rows(folder / "species.csv")}


def check_scores(served: Path, local: Path, tolerance: float) -> float:
    """Return the largest difference."""
    scores, expected = read_scores(served), read_scores(local)
    if scores.keys() != expected.keys():
        raise BirdfuseError("species.csv has other rows than identify's")
    if (difference := max(abs(scores[pair] - expected[pair]) for pair in expected)) > tolerance:
        raise BirdfuseError(f"scores differ from identify's by up to {difference:.4f}")
    return difference


def smoke(scratch: Path, name: str, folder: Path | None, timeout_s: float) -> str:
    archive, served, local, model = scratch / "archive", scratch / "served", scratch / "local", Model.load(folder)
    expected = write_archive(archive)
    with Client(patience_s=timeout_s) as client:
        job = run_job(client, archive, served, name, timeout_s)
    if (statuses := {row["file"]: row["status"] for row in read_rows(served / "files.csv")}) != expected:
        raise BirdfuseError(f"the files' statuses are {statuses}, not {expected}")
    if job.fingerprint != model.manifest.fingerprint:
        raise BirdfuseError(f"the job ran, but {job.model} is not the model in {model.folder}: see --model, --folder")
    runtime = read_run(served)["runtime"]
    precision = "int8" if "int8" in runtime else "float32"
    identify(archive, local, model=model, workers=1, precision=precision, min_confidence=0)
    difference = check_scores(served, local, TOLERANCES[precision])
    return f"ok: {job.model} on {runtime} accounted for {len(expected)} files, within {difference:.4f} of identify"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="starter", help="NAME or NAME:VERSION in the service")
    parser.add_argument("--folder", type=Path, help="the same model on this machine; by default the starter")
    parser.add_argument("--timeout", type=float, default=900, help="seconds, with time for workers to start from zero")
    arguments = parser.parse_args()
    try:
        with tempfile.TemporaryDirectory() as scratch:
            print(smoke(Path(scratch), arguments.model, arguments.folder, arguments.timeout))
    except BirdfuseError as error:
        sys.exit(f"failed: {error}")


if __name__ == "__main__":
    main()
