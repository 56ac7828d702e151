"""Recordings of the invented birds, and paths that go wrong when a worker opens them."""

import os
import signal
import time
from pathlib import Path, PosixPath

import numpy as np
import soundfile

from birdfuse import synthetic

RATE_HZ = 24_000
NAMES = [species.scientific_name for species in synthetic.SPECIES]


def scene(duration_s, calls=(), seed=0):
    return synthetic.soundscape(duration_s, calls, np.random.default_rng(seed), RATE_HZ)


def save(path, sound):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        soundfile.write(file, sound, RATE_HZ, format=path.suffix[1:])
    return path


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Trap(PosixPath):
    """Its name says what opening it does."""

    def open(self, *arguments, **options):
        with Path(f"{self}.opened").open("a") as marks:
            marks.write(f"{os.getpid()}\n")
            opened = len(Path(marks.name).read_text().split()) + 1
        if self.stem == "raises":
            raise ZeroDivisionError("surprise")
        if self.stem == "hangs":
            time.sleep(600)
        if {"kills": True, "kills_once": opened == 1, "kills_late": opened > 2}.get(self.stem):
            os.kill(os.getpid(), signal.SIGKILL)
        return super().open(*arguments, **options)
