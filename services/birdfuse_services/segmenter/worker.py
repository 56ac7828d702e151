"""The `segment` queue: listing, planning, and cutting a shard's windows."""

import functools

import numpy as np

from birdfuse.pipeline import segment
from birdfuse_services.jobs.backend import Backend
from birdfuse_services.jobs.layout import Readings
from birdfuse_services.jobs.remote_audio import HEADER_BYTES, MAX_READ_BYTES
from birdfuse_services.jobs.tasks import SEGMENT, Outcome, Task, Unit
from birdfuse_services.jobs.worker import Worker
from birdfuse_services.jobs.workspace import WINDOWS, Workspace
from birdfuse_services.segmenter.listing import list_files
from birdfuse_services.segmenter.planning import plan_page


class SegmentWorker(Worker):
    def __init__(self, backend: Backend) -> None:
        super().__init__(backend, SEGMENT)

    def handle(self, workspace: Workspace, task: Task) -> Outcome:
        if task.unit.kind == "list":
            return list_files(workspace, task.unit)
        if task.unit.kind == "plan":
            return plan_page(workspace, task.unit, functools.partial(self.ledger.suspect, task, self.name))
        return cut_windows(workspace, task.unit)


def cut_windows(workspace: Workspace, shard: Unit) -> Outcome:
    plan, parts = workspace.plan(shard), []
    for span in plan.spans[shard.first : shard.stop]:
        # A span inside a long file may read the header first, and then seek far from it.
        first_read_bytes = MAX_READ_BYTES if span.index == 0 else 8 * HEADER_BYTES
        source = workspace.open_audio(span.file, plan.sizes[span.file], first_read_bytes)
        parts.append(segment(span, source, workspace.manifest.recipe))
    workspace.put_tensor(shard, WINDOWS, np.concatenate([part.windows for part in parts]))
    workspace.put_readings(shard, Readings(spans=tuple(part.reading for part in parts)))
    return Outcome()
