"""A `spectrogram.PLUGIN` queue: a shard's windows become one plugin's images."""

import functools
from typing import Any

import numpy as np

from birdfuse.pipeline import draw
from birdfuse.spectrograms import Spectrogram
from birdfuse.spectrograms.registry import plugin_class
from birdfuse_services.jobs.backend import Backend
from birdfuse_services.jobs.tasks import Outcome, Task, spectrogram_queue
from birdfuse_services.jobs.worker import Worker
from birdfuse_services.jobs.workspace import WINDOWS, Workspace, images_name


class SpectrogramWorker(Worker):
    def __init__(self, backend: Backend, plugin: str) -> None:
        plugin_class(plugin)  # Refuses a misspelt name at start, not at the first task.
        super().__init__(backend, spectrogram_queue(plugin))
        self._plugin = plugin

    def handle(self, workspace: Workspace, task: Task) -> Outcome:
        plugin = _open_plugin(workspace, self._plugin)
        windows = workspace.tensor(task.unit, WINDOWS, np.int16, (workspace.manifest.recipe.window_samples,))
        workspace.put_tensor(task.unit, images_name(self._plugin), draw(windows, plugin))
        return Outcome()


@functools.lru_cache(maxsize=4)
def _open_plugin(workspace: Workspace, name: str) -> Spectrogram[Any]:
    channel = next(channel for channel in workspace.manifest.channels if channel.plugin == name)
    return channel.open(workspace.manifest.recipe)
