"""The `fusion` queue: scoring a shard, gathering a page and finishing a job."""

import functools
import tempfile
from pathlib import Path

import numpy as np

from birdfuse.models import OnnxRuntime, Runtime
from birdfuse.pipeline import gather_evidence
from birdfuse_services.fusion.finishing import finish_job, gather_page
from birdfuse_services.jobs.backend import Backend
from birdfuse_services.jobs.layout import ShardEvidence
from birdfuse_services.jobs.model_records import ModelVersion
from birdfuse_services.jobs.monitor import AUDIO_SECONDS
from birdfuse_services.jobs.registry import Registry
from birdfuse_services.jobs.tasks import FUSION, Outcome, Task, Unit
from birdfuse_services.jobs.worker import Worker
from birdfuse_services.jobs.workspace import Workspace, images_name


class FusionWorker(Worker):
    def __init__(self, backend: Backend) -> None:
        super().__init__(backend, FUSION)
        self._runtime = functools.lru_cache(maxsize=4)(self._open_runtime)

    def handle(self, workspace: Workspace, task: Task) -> Outcome:
        if task.unit.kind == "gather":
            return gather_page(workspace, task.unit)
        if task.unit.kind == "finish":
            return finish_job(workspace)
        return score_shard(workspace, task.unit, self._runtime(workspace.job.model))

    def _open_runtime(self, model: ModelVersion) -> Runtime:
        settings, registry = self.backend.settings, Registry(self.backend.store)
        if settings.serving_address:
            from birdfuse_services.fusion.serving import ServingRuntime

            return ServingRuntime(settings.serving_address, model, registry.manifest(model))
        with tempfile.TemporaryDirectory(prefix="birdfuse-") as folder:
            return OnnxRuntime(registry.fetch(model, Path(folder)), settings.precision)


def score_shard(workspace: Workspace, shard: Unit, runtime: Runtime) -> Outcome:
    manifest, readings = workspace.manifest, workspace.readings(shard).spans
    images = {c.plugin: workspace.tensor(shard, images_name(c.plugin), np.uint8, c.shape) for c in manifest.channels}
    scores = np.split(runtime.fuse(images), np.cumsum([len(reading.starts) for reading in readings[:-1]], dtype=int))
    evidence = {
        at: gather_evidence(reading, span_scores, manifest.recipe, workspace.thresholds)
        for at, reading, span_scores in zip(range(shard.first, shard.stop), readings, scores, strict=True)
    }
    workspace.put_evidence(shard, ShardEvidence(runtime=runtime.name, spans=evidence))
    workspace.delete_tensors(shard)
    counts = workspace.plan(shard).work_done(shard.first, shard.stop)
    AUDIO_SECONDS.inc(counts["audio_s"])
    return Outcome(counts=counts)
