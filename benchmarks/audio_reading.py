"""CPU time to probe each format, and to decode it to mono at 24 kHz."""

import argparse
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import soundfile

from birdfuse.audio import probe, read_blocks

CASES = [
    ("wav", "PCM_16", 48_000, 1),
    ("wav", "PCM_16", 44_100, 2),
    ("wav", "PCM_16", 384_000, 1),
    ("flac", "PCM_16", 48_000, 1),
    ("mp3", "MPEG_LAYER_III", 48_000, 1),
    ("ogg", "VORBIS", 48_000, 1),
    ("ogg", "OPUS", 48_000, 1),
]


def measure(path: Path) -> tuple[float, float]:
    info = probe(path, path.name)

    def decode() -> int:
        return sum(block.length for block in read_blocks(path, info, rate_hz=24_000, margin_s=0.5))

    probe_s = min(timeit.repeat(lambda: probe(path, path.name), timer=time.process_time, number=10)) / 10
    return probe_s, min(timeit.repeat(decode, timer=time.process_time, number=1)) / info.duration_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=120, help="length of each file")
    seconds = parser.parse_args().seconds
    rng = np.random.default_rng(0)
    print("| File | Probe, ms | Decode, ms per audio second |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for suffix, subtype, rate_hz, channels in CASES:
            path = Path(folder, f"20240501_060000.{suffix}")
            with soundfile.SoundFile(path, "w", rate_hz, channels, subtype) as file:
                for _ in range(seconds):
                    file.write(rng.normal(0, 0.02, (rate_hz, channels)))
            probe_s, cost_s = measure(path)
            print(f"| {suffix} {subtype}, {rate_hz} Hz, {channels} ch | {probe_s * 1e3:.2f} | {cost_s * 1e3:.2f} |")


if __name__ == "__main__":
    main()
