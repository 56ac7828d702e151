"""The stages chained in memory."""

from collections.abc import Sequence

import numpy as np

from birdfuse.audio import Source
from birdfuse.models import Model, Runtime
from birdfuse.pipeline.detect import Evidence, gather_evidence
from birdfuse.pipeline.draw import draw
from birdfuse.pipeline.plan import Span
from birdfuse.pipeline.segment import stream_windows
from birdfuse.records import Floats, Windows


class Scorer:
    """Holds one process's plugins and runtime. Limit BLAS to one thread while it runs beside others."""

    def __init__(self, model: Model, runtime: Runtime) -> None:
        self.manifest = model.manifest
        self.runtime = runtime
        self._plugins = model.open_plugins()

    def score_windows(self, windows: Windows) -> Floats:
        return self.runtime.fuse({plugin.name: draw(windows, plugin) for plugin in self._plugins})

    def score_span(self, span: Span, source: Source, thresholds: Sequence[float]) -> Evidence:
        recipe = self.manifest.recipe
        scores = [np.empty((0, len(self.manifest.species)), np.float32)]
        reading = stream_windows(span, source, recipe, lambda windows: scores.append(self.score_windows(windows)))
        return gather_evidence(reading, np.concatenate(scores), recipe, thresholds)
