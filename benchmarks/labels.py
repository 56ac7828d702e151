"""Time reading labels and calibrating, on made-up tables of several sizes."""

import argparse
import random
import tempfile
import time
from pathlib import Path

from birdfuse.calibration import calibrate
from birdfuse.labels import read_labels
from birdfuse.labels.verdicts import read_verdicts

EVENTS_PER_RECORDING = 10
SPECIES = 50


def write_data(root: Path, recordings: int) -> None:
    """The same events as Raven tables, a labels.csv and verdicts. Nothing decodes the recordings."""
    labels, verdicts = ["file,start_s,end_s,label"], ["file,start_s,end_s,scientific_name,confidence,verdict"]
    for number in range(recordings):
        name, species = f"raven/site{number % SPECIES}/{number}", f"bird {number % SPECIES}"
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / f"{name}.wav").write_text(name)
        raven = ["Selection\tBegin Time (s)\tEnd Time (s)\tSpecies"]
        for start_s in range(EVENTS_PER_RECORDING):
            confidence = random.random()
            verdict = "right" if random.random() < 2 * confidence else "wrong"
            raven.append(f"{start_s}\t{start_s}\t{start_s}.5\t{species}")
            labels.append(f"{name}.wav,{start_s},{start_s}.5,{species}")
            verdicts.append(f"{labels[-1]},{confidence:.4f},{verdict}")
        (root / f"{name}.Table.1.selections.txt").write_text("\n".join(raven))
    (root / "labels.csv").write_text("\n".join(labels))
    (root / "verdicts.csv").write_text("\n".join(verdicts))


def measure(root: Path) -> str:
    cases = {
        "Raven tables": lambda: read_labels([root / "raven"]),
        "labels.csv": lambda: read_labels([root / "labels.csv"]),
        "verdicts": lambda: read_labels([root / "verdicts.csv"]),
        "calibrate": lambda: calibrate(read_verdicts([root / "verdicts.csv"])[0], 0.9),
    }
    figures = []
    for name, run in cases.items():
        started = time.process_time()
        run()
        figures.append(f"{name} {time.process_time() - started:.2f}")
    return ", ".join(figures)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recordings", type=int, nargs="+", default=[100, 10_000])
    random.seed(0)
    for count in parser.parse_args().recordings:
        with tempfile.TemporaryDirectory() as folder:
            write_data(Path(folder), count)
            print(f"{count} recordings, {count * EVENTS_PER_RECORDING} events, CPU seconds: {measure(Path(folder))}")
