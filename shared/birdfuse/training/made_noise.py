"""Made-up rain, wind, engines and insects, so that a model has met noise even if the user has none to give."""

import numpy as np

from birdfuse.records import Floats, Windows
from birdfuse.segmentation import to_windows


def make_noise(count: int, samples: int, rate_hz: int, rng: np.random.Generator) -> Windows:
    kinds = (_hiss, _gust, _drops, _engine, _insects)
    times_s = (np.arange(samples) / rate_hz).astype(np.float32)
    rows = []
    for index in range(count):
        sound = _unit(kinds[index % len(kinds)](times_s, rate_hz, rng))
        rows.append(sound + _unit(_hiss(times_s, rate_hz, rng)) * 10 ** rng.uniform(-3, 0))
    return to_windows(np.array(rows, np.float32))


def _unit(sound: Floats) -> Floats:
    return sound / np.float32(sound.std() + 1e-12)


def _colour(sound: Floats, rng: np.random.Generator) -> Floats:
    spectrum = np.fft.rfft(sound)
    gains_db = np.cumsum(rng.normal(0, 7, 8))
    curve_db = np.interp(np.sqrt(np.linspace(0, 1, len(spectrum))), np.linspace(0, 1, 8), gains_db)
    return np.fft.irfft(spectrum * 10 ** (curve_db / 20), len(sound)).astype(np.float32)


def _hiss(times_s: Floats, rate_hz: int, rng: np.random.Generator) -> Floats:
    return _colour(rng.standard_normal(len(times_s), np.float32), rng)


def _gust(times_s: Floats, rate_hz: int, rng: np.random.Generator) -> Floats:
    """Noise that swells, or starts or stops at once."""
    corners_s = np.sort(rng.uniform(0, times_s[-1], 5))
    envelope = 10 ** np.interp(times_s, corners_s, rng.uniform(-2, 0, 5))
    envelope *= (times_s > corners_s[rng.integers(4)]) if rng.random() < 0.3 else 1
    return np.asarray(_hiss(times_s, rate_hz, rng) * envelope, np.float32)


def _drops(times_s: Floats, rate_hz: int, rng: np.random.Generator) -> Floats:
    onsets_s = np.append(rng.uniform(0, times_s[-1], rng.geometric(0.15) - 1), times_s[-1] * rng.uniform(0.4, 0.6))
    since_s = times_s - onsets_s[:, None]
    decays = np.exp(-np.abs(since_s) / 10 ** rng.uniform(-3.8, -1.8)) * (since_s >= 0)
    envelope = 10 ** rng.uniform(-1, 0, len(onsets_s)) @ decays
    return _colour(envelope * rng.standard_normal(len(times_s)), rng)


def _engine(times_s: Floats, rate_hz: int, rng: np.random.Generator) -> Floats:
    cycles = rng.uniform(30, 300) * times_s * (1 + rng.uniform(-0.2, 0.2) * times_s)
    return _colour(np.diff(cycles % 1, prepend=0).astype(np.float32), rng)


def _insects(times_s: Floats, rate_hz: int, rng: np.random.Generator) -> Floats:
    """An unbroken, evenly pulsed band of noise."""
    frequencies_hz = np.fft.rfftfreq(len(times_s), 1 / rate_hz)
    band = np.exp(-0.5 * ((frequencies_hz - rng.uniform(0.15, 0.45) * rate_hz) / rng.uniform(30, 900)) ** 2)
    carrier = np.fft.irfft(band * np.exp(2j * np.pi * rng.random(len(band))), len(times_s))
    return np.asarray(carrier * (1 + rng.random() * np.sin(2 * np.pi * rng.uniform(15, 150) * times_s)), np.float32)
