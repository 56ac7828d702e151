# /// script
# dependencies = ["ai-edge-litert", "birdnetlib", "numpy", "pandas", "scikit-learn", "soundfile", "soxr"]
# ///
"""BirdNET's side of the threshold rows, and both tools on single calls mixed into long noise.

    uv run benchmarks/faint.py SHARED BIRDFUSE

BIRDFUSE is the path of the `birdfuse` command. Each test recording of puerto-rico gives its loudest second above 500 Hz
as a call. It goes into 30 s of test noise, at a ratio of their powers above 500 Hz. A call is found if a detection of
its species overlaps it. Each tool's threshold is set so that the noise alone gives the same number of detections.
"""

import csv
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile
import soxr

RATE_HZ, FILE_S, LOWEST_HZ = 48_000, 30, 500
FALSE_DETECTIONS = (0, 1, 3)
BIRDNET_THRESHOLD = 0.25
"""BirdNET-Analyzer's default."""


def read(path):
    sound, rate_hz = soundfile.read(path, dtype="float32", always_2d=True)
    return soxr.resample(sound.mean(axis=1), rate_hz, RATE_HZ)


def high_passed(sound):
    spectrum = np.fft.rfft(sound)
    spectrum[np.fft.rfftfreq(len(sound), 1 / RATE_HZ) < LOWEST_HZ] = 0
    return np.fft.irfft(spectrum, len(sound))


def loudest_second(path):
    sound = high_passed(read(path)[: 60 * RATE_HZ])
    energy = np.cumsum(np.square(sound, dtype=float))
    fade = np.minimum(1, np.minimum(np.arange(RATE_HZ), np.arange(RATE_HZ)[::-1]) / (0.02 * RATE_HZ))
    return sound[np.argmax(energy[RATE_HZ:] - energy[:-RATE_HZ]) :][:RATE_HZ] * fade


def write_mixes(data, folder):
    """Return the species and start of the call in each file that has one."""
    rng, size, calls = np.random.default_rng(0), FILE_S * RATE_HZ, {}
    clips = [read(path) for path in sorted((data / "noise/test").iterdir())]
    noise = np.concatenate([0.01 * clip / high_passed(clip).std() for clip in clips])
    beds = noise[: len(noise) // size * size].reshape(-1, size)
    for number, bed in enumerate(beds):
        soundfile.write(folder / f"noise-{number}.wav", bed, RATE_HZ, "FLOAT")
    for number, path in enumerate(sorted((data / "puerto-rico/test").glob("*/*.opus"))):
        call, start = loudest_second(path), rng.integers(RATE_HZ, size - 3 * RATE_HZ)
        for ratio_db in (10, 0):
            mix = beds[number % len(beds)].copy()
            mix[start : start + RATE_HZ] += call / call.std() * 0.01 * 10 ** (ratio_db / 20)
            soundfile.write(folder / f"{ratio_db}dB-{number}.wav", mix, RATE_HZ, "FLOAT")
            calls[f"{ratio_db}dB-{number}.wav"] = path.parent.name.partition("_")[0], start / RATE_HZ
    return calls, beds.size / RATE_HZ / 3600


def birdnet_scores(peer, data, paths):
    """Return the stock model's `[segments, species]` for each path, and the names of the species that it knows."""
    labels = (peer.MODELS / "BirdNET_GLOBAL_6K_V2.4_Labels.txt").read_text("utf-8").splitlines()
    columns = {part: column for column, label in enumerate(labels) for part in label.split("_")}
    ours = (folder.name.split("_") for folder in sorted((data / "puerto-rico/test").iterdir()))
    known = {name: column for name, common in ours if (column := columns.get(name, columns.get(common))) is not None}
    logits = {path: peer.analyse(path, embeddings=False)[0][:, list(known.values())] for path in paths}
    return {path: 1 / (1 + np.exp(-each.astype(float))) for path, each in logits.items()}, list(known)


def birdnet_at_its_threshold(peer, data):
    birds, noise, others = (
        sorted((data / name / "test").rglob("*.opus")) for name in ("puerto-rico", "noise", "nips4b")
    )
    scores, names = birdnet_scores(peer, data, birds + noise + others)
    heard = {path: {names[column] for column in np.nonzero(s >= BIRDNET_THRESHOLD)[1]} for path, s in scores.items()}
    found = sum(path.parent.name.partition("_")[0] in heard[path] for path in birds)
    print(f"BirdNET knows {len(names)} of the species; labelled species detected in {found} of {len(birds)} files")
    print("detections in noise:", sum(int((scores[path] >= BIRDNET_THRESHOLD).sum()) for path in noise))
    print(f"nips4b files with any: {sum(bool(heard[path]) for path in others)} of {len(others)}", flush=True)


def birdnet_detections(peer, data, folder):
    scores, names = birdnet_scores(peer, data, sorted(folder.iterdir()))
    return [
        (path.name, 3 * segment, 3 * segment + 3, names[column], score)
        for path, table in scores.items()
        for (segment, column), score in np.ndenumerate(table)
    ]


def birdfuse_detections(command, folder, out):
    subprocess.run(
        [command, "identify", folder, "--out", out, "--min-confidence", "0.05"], check=True, capture_output=True
    )
    with (out / "detections.csv").open(encoding="utf-8-sig") as file:
        return [
            (row["file"], float(row["start_s"]), float(row["end_s"]), row["scientific_name"], float(row["confidence"]))
            for row in csv.DictReader(file)
        ]


def report(tool, detections, calls, noise_h):
    false = sorted((each[-1] for each in detections if each[0].startswith("noise")), reverse=True) + [0] * 4
    best = dict.fromkeys(calls, 0)
    for file, start_s, end_s, name, confidence in detections:
        if file in calls and name == calls[file][0] and start_s < calls[file][1] + 1 and end_s > calls[file][1]:
            best[file] = max(best[file], confidence)
    for allowed in FALSE_DETECTIONS:
        recalls = [
            np.mean([best[f] > false[allowed] for f in best if f.startswith(ratio)]) for ratio in ("10dB", "0dB")
        ]
        print(
            f"{tool}: {allowed / noise_h:.0f} false an hour: recall {recalls[0]:.2f} at 10 dB, {recalls[1]:.2f} at 0 dB"
        )


def main(shared, command):
    sys.path.append(str(shared / "bench"))
    import birdnet_peer as peer

    data = shared / "data"
    birdnet_at_its_threshold(peer, data)
    with tempfile.TemporaryDirectory() as mixes, tempfile.TemporaryDirectory() as out:
        calls, noise_h = write_mixes(data, Path(mixes))
        report("birdfuse", birdfuse_detections(command, mixes, Path(out)), calls, noise_h)
        report("BirdNET", birdnet_detections(peer, data, Path(mixes)), calls, noise_h)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
