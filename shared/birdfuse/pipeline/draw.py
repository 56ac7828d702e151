"""The spectrogram stage: windows become one plugin's images."""

from typing import Any

import numpy as np

from birdfuse.records import Images, Windows
from birdfuse.segmentation.passage import WINDOW_PEAK
from birdfuse.spectrograms import Spectrogram

# A plugin's working arrays for this many windows stay in a core's cache.
BATCH_WINDOWS = 16


def draw(windows: Windows, plugin: Spectrogram[Any]) -> Images:
    images = np.empty((len(windows), *plugin.shape), np.uint8)
    for first in range(0, len(windows), BATCH_WINDOWS):
        sound = windows[first : first + BATCH_WINDOWS].astype(np.float32)
        sound *= np.float32(1 / WINDOW_PEAK)
        images[first : first + BATCH_WINDOWS] = plugin(sound)
    return images
