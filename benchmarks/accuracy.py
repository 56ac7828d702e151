"""Accuracy on the test folders, through the commands that users run, scored by score.py.

    python benchmarks/accuracy.py SHARED starter [--model DIR]
    python benchmarks/accuracy.py SHARED scratch|nips4b|few [--seeds 0,1,2]

SHARED holds bench/ and data/. `scratch` trains on puerto-rico from scratch; `nips4b` trains on nips4b from the starter
model; `few` does so on the clips whose number divides by 4.
"""

import argparse
import csv
import json
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from speed import BIRDFUSE, UV_RUN, timed

import birdfuse
from birdfuse.models.history import History


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def identify(folder, model, out, *options):
    timed(BIRDFUSE, "identify", folder, "--out", out, *(["--model", model] if model else []), *options)
    return out


def score(shared, folder, model, out, *options):
    table = identify(folder, model, out, "--min-confidence", 0, *options) / "species.csv"
    return json.loads(subprocess.check_output([*UV_RUN, shared / "bench/score.py", table, folder]))


def starter(shared, model, work):
    data, birds = shared / "data", shared / "data/puerto-rico/test"
    for precision in ("int8", "float32"):
        print(precision, score(shared, birds, model, work / precision, "--precision", precision))
    out = identify(birds, model, work / "birds")
    found = {row["file"] for row in rows_of(out / "detections.csv") if row["file"].startswith(row["scientific_name"])}
    print(f"labelled species detected in {len(found)} of {len(rows_of(out / 'files.csv'))} files")
    print("detections in noise:", len(rows_of(identify(data / "noise/test", model, work / "noise") / "detections.csv")))
    files = rows_of(identify(data / "nips4b/test", model, work / "nips4b") / "files.csv")
    print(f"nips4b files with any: {sum(row['detections'] != '0' for row in files)} of {len(files)}")


def few_labels(source, target):
    target.mkdir()
    for path in source.glob("*.opus"):
        if int(path.stem) % 4 == 0:
            (target / path.name).symlink_to(path.resolve())
    header, *lines = (source / "labels.csv").read_text("utf-8").splitlines()
    kept = [line for line in lines if (target / line.partition(",")[0]).exists()]
    (target / "labels.csv").write_text("\n".join([header, *kept]), "utf-8")
    return target


def event_timing(detections, events):
    """A detection is right, and an event found, if the two overlap and name one species."""
    by_pair = defaultdict(lambda: ([], []))
    for side, rows, column in ((0, detections, "scientific_name"), (1, events, "label")):
        for row in rows:
            by_pair[row["file"], row[column]][side].append((float(row["start_s"]), float(row["end_s"])))

    def share_met(side):
        pairs = [(span, sides[1 - side]) for sides in by_pair.values() for span in sides[side]]
        return np.mean([any(start < span[1] and span[0] < end for start, end in others) for span, others in pairs])

    return f"event precision {share_met(0):.2f}, recall {share_met(1):.2f}"


def trained(shared, row, seed, work):
    folder = shared / "data" / ("puerto-rico" if row == "scratch" else "nips4b")
    data = few_labels(folder / "train", work / "few") if row == "few" else folder / "train"
    model, options = work / "model", ["--from-scratch"] if row == "scratch" else []
    wall_s, cpu_s, peak_mb = timed(BIRDFUSE, "train", data, "--out", model, "--seed", seed, *options)
    print(f"{row}, seed {seed}: {wall_s:.0f} s ({cpu_s:.0f} of CPU), {peak_mb:.0f} MB;", end=" ")
    print(score(shared, folder / "test", model, work / "scores"))
    channels = History.model_validate_json((model / "history.json").read_bytes()).channels
    print("  validation cmAP:", {each.name: each.cmap and round(each.cmap, 3) for each in channels})
    if row != "scratch":
        heard = birdfuse.Model.load().manifest.hidden_classes
        figures = birdfuse.evaluate(model, folder / "test").species
        new = [each.average_precision for each in figures if each.recordings and each.scientific_name not in heard]
        print(f"  cmAP of the {len(new)} species that the starter never heard: {np.mean(new):.3f}")
        detections = rows_of(identify(folder / "test", model, work / "events") / "detections.csv")
        print(" ", event_timing(detections, rows_of(folder / "test/labels.csv")), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=Path)
    parser.add_argument("row", choices=["starter", "scratch", "nips4b", "few"])
    parser.add_argument("--model", type=Path)
    parser.add_argument("--seeds", default="0,1,2")
    arguments = parser.parse_args()
    for seed in [None] if arguments.row == "starter" else arguments.seeds.split(","):
        with tempfile.TemporaryDirectory() as work:
            if seed is None:
                starter(arguments.shared, arguments.model, Path(work))
            else:
                trained(arguments.shared, arguments.row, seed, Path(work))


if __name__ == "__main__":
    main()
