"""Whole-process times of `birdfuse identify`, side by side with BirdNET on the same audio and cores.

    python benchmarks/speed.py BENCH WORK [--only wav,...] [--repeats 3] [--hours 2] [--long-hours 10]
                               [--model DIR]...

BENCH holds make_archive.py and birdnet_peer.py, which are run with uv. WORK keeps the archives between runs.
Each `--model` is timed in turn with the others, in place of the starter model.
"""

import argparse
import compileall
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import soundfile

import birdfuse
import birdfuse_services

BIRDFUSE = Path(sys.executable).with_name("birdfuse")
UV_RUN = [sys.executable, "-m", "uv", "run", "--quiet", "--compile-bytecode"]
ROWS = ("start", "wav", "short", "flac", "mp3", "long")


def timed(*command):
    """Return wall seconds, CPU seconds, and the peak megabytes of the largest process."""
    started = time.perf_counter()
    child = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def identify_into(out, path, model, *options):
    return timed(BIRDFUSE, "identify", path, "--out", out, *(["--model", model] if model else []), *options)


def identify(path, model=None):
    with tempfile.TemporaryDirectory() as out:
        return identify_into(out, path, model)


def spread(runs):
    walls_s = [run[0] for run in runs]
    return f"{statistics.median(walls_s):.2f} s ({min(walls_s):.2f} to {max(walls_s):.2f})"


class Archives:
    def __init__(self, bench, work):
        self.bench, self.work = bench, work

    def wav(self, hours, file_s):
        folder = self.work / f"wav-{hours:g}h-{file_s}s"
        if not folder.exists():
            script = self.bench / "make_archive.py"
            timed(*UV_RUN, script, folder, "--hours", hours, "--file-seconds", file_s)
        return folder

    def transcoded(self, hours, suffix):
        folder = self.work / f"{suffix}-{hours:g}h"
        if not folder.exists():
            folder.mkdir()
            for path in self.wav(hours, 60).iterdir():
                soundfile.write(folder / f"{path.stem}.{suffix}", *soundfile.read(path, dtype="int16"))
        return folder

    def long(self, hours, long_hours):
        """The archive over and over: as one file, and as links to its own files."""
        whole, pieces = self.work / f"long-{long_hours:g}h.wav", self.work / f"long-{long_hours:g}h"
        if not whole.exists():
            shutil.rmtree(pieces, ignore_errors=True)
            pieces.mkdir()
            paths = sorted(self.wav(hours, 60).iterdir())
            with soundfile.SoundFile(whole, "w", 48_000, 1, "PCM_16", format="RF64") as file:
                for number in range(round(long_hours * 60)):
                    file.write(soundfile.read(paths[number % len(paths)], dtype="int16")[0])
                    (pieces / f"{number}.wav").hardlink_to(paths[number % len(paths)])
        return whole, pieces


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bench", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", default=",".join(ROWS))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--hours", type=float, default=2)
    parser.add_argument("--long-hours", type=float, default=10)
    parser.add_argument("--model", type=Path, action="append")
    arguments = parser.parse_args()
    models = arguments.model or [None]
    # An editable install is not byte-compiled, as a user's is.
    for package in (birdfuse, birdfuse_services):
        compileall.compile_dir(package.__path__[0], quiet=1)
    archives, hours, repeats = Archives(arguments.bench, arguments.work), arguments.hours, range(arguments.repeats)
    peer = [*UV_RUN, arguments.bench / "birdnet_peer.py"]
    timed(*peer, "--help")  # Installs it, off the clock.
    inputs = {
        "wav": lambda: [archives.wav(hours, 60)] * 2,
        "short": lambda: [archives.wav(hours, 5)] * 2,
        "flac": lambda: [archives.transcoded(hours, "flac")] * 2,
        "mp3": lambda: [archives.transcoded(hours, "mp3")] * 2,
        "long": lambda: archives.long(hours, arguments.long_hours),
    }
    for row in arguments.only.split(","):
        if row == "start":
            clip = next(archives.wav(1 / 360, 10).iterdir())
            print("--help:", spread([timed(BIRDFUSE, "--help") for _ in range(5)]))
            print("one 10 s clip:", spread([identify(clip) for _ in range(5)]), flush=True)
            continue
        our_input, their_input = inputs[row]()
        rounds = [
            [timed(*peer, "speed", their_input), *(identify(our_input, model) for model in models)] for _ in repeats
        ]
        theirs, *by_model = zip(*rounds, strict=True)
        for model, ours in zip(models, by_model, strict=True):
            ratio = statistics.median(run[0] for run in theirs) / statistics.median(run[0] for run in ours)
            wall_s, cpu_s, peak_mb = ours[-1]
            print(
                f"{row}: {model or 'birdfuse'} {spread(ours)}, {cpu_s / wall_s:.1f} cores, {peak_mb:.0f} MB; "
                f"BirdNET {spread(theirs)}; {ratio:.1f} times",
                flush=True,
            )


if __name__ == "__main__":
    main()
