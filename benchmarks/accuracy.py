"""Accuracy on the test folders, through the commands that users run, scored by score.py.

    python benchmarks/accuracy.py SHARED starter [--model DIR]
    python benchmarks/accuracy.py SHARED scratch|nips4b|few [--seeds 0,1,2] [--channel PLUGIN] [--keep DIR]

SHARED holds bench/ and data/. `scratch` trains on puerto-rico from scratch; `nips4b` trains on nips4b from the starter
model; `few` does so on the clips whose number divides by 4. `--channel` trains a model with that channel of the
default recipe alone. `--keep` leaves the models in DIR, for speed.py's `--model`.
"""

import argparse
import csv
import json
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from speed import BIRDFUSE, UV_RUN, identify_into, timed

import birdfuse
from birdfuse.models.history import History
from birdfuse.recipes import load_recipe


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def identify(folder, model, out, *options):
    identify_into(out, folder, model, *options)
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

    return {"event precision": share_met(0), "event recall": share_met(1)}


def one_channel_recipe(plugin, path):
    (channel,) = (channel for channel in load_recipe().channels if channel.plugin == plugin)
    parameters = ", ".join(f"{name} = {json.dumps(value)}" for name, value in channel.parameters.items())
    path.write_text(f'channels = [{{ plugin = "{plugin}", parameters = {{ {parameters} }} }}]', "utf-8")
    return path


def trained(shared, row, seed, channel, model, work):
    """Print one run's figures, and return them by name."""
    folder = shared / "data" / ("puerto-rico" if row == "scratch" else "nips4b")
    data = few_labels(folder / "train", work / "few") if row == "few" else folder / "train"
    options = ["--from-scratch"] if row == "scratch" else []
    options += ["--recipe", one_channel_recipe(channel, work / "recipe.toml")] if channel else []
    wall_s, cpu_s, peak_mb = timed(BIRDFUSE, "train", data, "--out", model, "--seed", seed, *options)
    figures = {"wall s": wall_s, "CPU s": cpu_s, "MB": peak_mb} | score(shared, folder / "test", model, work / "scores")
    channels = History.model_validate_json((model / "history.json").read_bytes()).channels
    figures |= {f"validation cmAP, {each.name}": each.cmap for each in channels}
    if row != "scratch":
        heard = birdfuse.Model.load().manifest.hidden_classes
        species = birdfuse.evaluate(model, folder / "test").species
        new = [each.average_precision for each in species if each.recordings and each.scientific_name not in heard]
        figures[f"cmAP of the {len(new)} species that the starter never heard"] = np.mean(new)
        detections = rows_of(identify(folder / "test", model, work / "events") / "detections.csv")
        figures |= event_timing(detections, rows_of(folder / "test/labels.csv"))
    print(f"{row}, seed {seed}:", "; ".join(f"{name} {value:.4g}" for name, value in figures.items()), flush=True)
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=Path)
    parser.add_argument("row", choices=["starter", "scratch", "nips4b", "few"])
    parser.add_argument("--model", type=Path)
    parser.add_argument("--seeds", default="0,1,2")
    parser.add_argument("--channel")
    parser.add_argument("--keep", type=Path)
    arguments = parser.parse_args()
    shared, row, channel, runs = arguments.shared, arguments.row, arguments.channel, []
    if row == "starter":
        with tempfile.TemporaryDirectory() as work:
            starter(shared, arguments.model, Path(work))
        return
    for seed in arguments.seeds.split(","):
        with tempfile.TemporaryDirectory() as work:
            model = Path(arguments.keep or work, f"{row}-{channel or 'fused'}-{seed}")
            runs.append(trained(shared, row, seed, channel, model, Path(work)))
    for name in runs[0]:
        values = [run[name] for run in runs]
        print(f"  {name}: mean {np.mean(values):.4g} ({min(values):.4g} to {max(values):.4g})")


if __name__ == "__main__":
    main()
