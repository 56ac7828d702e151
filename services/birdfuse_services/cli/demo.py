"""`make demo`: train on invented birds, then name them in a soundscape that the model has never heard."""

import csv
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import soundfile

from birdfuse import synthetic

FOLDER = Path("demo")
RATE_HZ = 24_000
FILE_S = 30
SONG_S = 1.3
# How likely each species is to be the singer, at each site.
SITES = {"forest": (0.1, 0.15, 0.35, 0.4), "meadow": (0.5, 0.4, 0.1, 0)}
SONGS_BY_HOUR = {4: 2, 5: 6, 6: 7, 7: 5, 9: 3, 12: 1, 17: 3, 19: 4}
Song = tuple[str, str, float]


def write_soundscapes(folder: Path) -> list[Song]:
    """Write three days of short recordings at each site. Return each song's file, species and start."""
    rng = np.random.default_rng(1)
    songs = []
    for site, chances in SITES.items():
        (folder / site).mkdir(parents=True)
        for day in (1, 2, 3):
            for hour, count in SONGS_BY_HOUR.items():
                file = f"{site}/202605{day:02}_{hour:02}0000.wav"
                starts_s = rng.choice(np.arange(0.5, FILE_S - 2, 4), count, replace=False).tolist()
                calls = list(zip(starts_s, rng.choice(len(chances), count, p=chances).tolist(), strict=True))
                soundfile.write(folder / file, synthetic.soundscape(FILE_S, calls, rng, RATE_HZ), RATE_HZ)
                songs += [(file, synthetic.SPECIES[index].scientific_name, start_s) for start_s, index in calls]
    return songs


def run_birdfuse(*arguments: str | Path) -> None:
    print("\n$ birdfuse", *arguments, flush=True)
    if status := subprocess.call([sys.executable, "-m", "birdfuse_services.cli", *arguments]):
        sys.exit(status)


def is_same(song: Song, detection: dict[str, str]) -> bool:
    file, name, start_s = song
    overlaps = float(detection["start_s"]) < start_s + SONG_S and float(detection["end_s"]) > start_s
    return overlaps and (detection["file"], detection["scientific_name"]) == (file, name)


def main() -> None:
    songs_folder, model, archive, results = (FOLDER / name for name in ("songs", "model", "archive", "results"))
    for folder in (songs_folder, model, archive, results):
        shutil.rmtree(folder, ignore_errors=True)
    synthetic.write_training_set(songs_folder)
    songs = write_soundscapes(archive)
    run_birdfuse("train", songs_folder, "--out", model, "--from-scratch")
    run_birdfuse("identify", archive, "--model", model, "--out", results, "--timezone", "UTC")
    with (results / "detections.csv").open(encoding="utf-8-sig", newline="") as file:
        detections = list(csv.DictReader(file))
    found = sum(any(is_same(song, detection) for detection in detections) for song in songs)
    false = sum(not any(is_same(song, detection) for song in songs) for detection in detections)
    print(f"\nFound {found} of the {len(songs)} songs in the soundscapes, with {false} false detections.")
    print(f"Open {results / 'report.html'} to see and hear them.")


if __name__ == "__main__":
    main()
