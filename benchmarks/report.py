"""Time writing and opening the report, on made-up results of several sizes."""

import argparse
import random
import resource
import shutil
import tempfile
import time
import wave
from collections.abc import Iterator
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np

from birdfuse.audio import RecorderMetadata
from birdfuse.models import Channel, Manifest
from birdfuse.models.manifest import Figures
from birdfuse.pipeline import Detection, FileResult, failed
from birdfuse.recipes import load_recipe
from birdfuse.results import Output, Recording, Run
from birdfuse.species import Species


class Size(NamedTuple):
    files: int
    detections_a_file: int
    species: int
    sites: int = 1
    days: int = 1
    file_s: int = 60
    failed_share: float = 0


SIZES = {
    "clip": Size(1, 3, 18, file_s=10),
    "two-hours": Size(120, 10, 18),
    "season": Size(10_000, 10, 18, sites=12, days=90, failed_share=0.01),
    "million": Size(105_000, 10, 300, sites=300, days=1500, failed_share=0.045),
}


def made_up_manifest(species: list[Species]) -> Manifest:
    return Manifest(
        species=species,
        hidden_classes=(),
        recipe=load_recipe("default"),
        channels=[Channel(plugin="stft", version="1", shape=(1, 1, 1), probe="eJxjAAAAAQAB")],
        threshold=0.5,
        licence="",
        seed=0,
        validation=Figures(recordings=0, map=None, cmap=None, species=()),
        thin_species=(),
        trained_on=(),
        checksums={},
    )


def numbered_species(count: int) -> list[Species]:
    return [Species(scientific_name=f"Avis species{at}", common_name=f"Bird {at}") for at in range(count)]


def made_up_results(size: Size) -> Iterator[FileResult]:
    rng = random.Random(0)
    for number in range(size.files):
        name = f"site{number * size.sites // size.files:03}/{number:06}.wav"
        if rng.random() < size.failed_share:
            yield failed(name, rng.choice(["the file is empty", f"damaged at {rng.uniform(0, 60):.1f} s"]))
            continue
        start = datetime(2022, 3, 1, tzinfo=UTC) + timedelta(days=rng.randrange(size.days), hours=rng.gauss(8, 2.5))
        detections = sorted(
            Detection(at := rng.uniform(0, size.file_s - 3), at + rng.uniform(0.3, 3), species, rng.uniform(0.5, 1))
            for species in (int(size.species * rng.random() ** 2) for _ in range(size.detections_a_file))
        )
        yield FileResult(
            file=name,
            status="ok",
            duration_s=size.file_s,
            metadata=RecorderMetadata(started_at=start),
            detections=detections,
            scores=[0.5] * size.species,
        )


def write_noise(path: Path, duration_s: int) -> None:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 48_000, 0, "NONE", ""))
        file.writeframes(np.random.default_rng(0).integers(-3000, 3000, 48_000 * duration_s, np.int16).tobytes())


def write_report(size: Size, folder: Path) -> tuple[float, float]:
    """The seconds spent in gathering, then in writing the page. Every file's audio is the same 48 kHz WAV."""
    from birdfuse.results.report import ReportWriter

    write_noise(folder / "noise.wav", size.file_s)
    run = Run(manifest=made_up_manifest(numbered_species(size.species)), runtime="none")
    writer = ReportWriter(Output(folder, run, lambda _: nullcontext(folder / "noise.wav")))
    gathering_s = 0.0
    for recording in map(Recording.place, made_up_results(size)):
        started = time.perf_counter()
        writer.add(recording)
        gathering_s += time.perf_counter() - started
    started = time.perf_counter()
    writer.finish()
    return gathering_s, time.perf_counter() - started


def opening_s(report: Path) -> float:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        started = time.perf_counter()
        page.goto(report.as_uri())
        page.wait_for_selector("#activity svg")
        return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=SIZES, action="append", help="repeatable; all unless given")
    for name in parser.parse_args().size or SIZES:
        with tempfile.TemporaryDirectory() as folder:
            gathering_s, writing_s = write_report(SIZES[name], Path(folder))
            report = Path(folder, "report.html")
            peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            opened = f"opens in {opening_s(report):.2f} s" if shutil.which("chromium") else "no Chromium to open it"
            print(
                f"{name}: gathered in {gathering_s:.3f} s, written in {writing_s:.3f} s, "
                f"{report.stat().st_size / 1e6:.1f} MB, {opened}; peak memory so far {peak_mb:.0f} MB"
            )


if __name__ == "__main__":
    main()
