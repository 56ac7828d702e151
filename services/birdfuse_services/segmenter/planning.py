"""The plan task: a page's files are probed and packed into shards.

Whatever the store already holds of the page is not done again. That is all there is to rebuilding Redis.
"""

import contextlib
import itertools
from collections.abc import Callable

from birdfuse.errors import AudioError
from birdfuse.pipeline import FileResult, Span, failed, pack_shards, plan_file, shard_limit_s
from birdfuse_services.jobs import layout
from birdfuse_services.jobs.errors import NotFoundError
from birdfuse_services.jobs.layout import Plan
from birdfuse_services.jobs.tasks import Outcome, Unit
from birdfuse_services.jobs.workspace import Workspace

Suspect = Callable[[str], int]
"""Lays any crash from now until the next call on this file, and returns how many it has caused."""


def plan_page(workspace: Workspace, unit: Unit, suspect: Suspect) -> Outcome:
    try:
        plan = workspace.plan(unit)
    except NotFoundError:
        workspace.store.put_record(
            layout.plan_key(workspace.run, unit), _probe_page(workspace, unit, suspect), if_absent=True
        )
        plan = workspace.plan(unit)
    scored = {at for shard in workspace.scored_shards(unit).values() for at in range(shard.first, shard.stop)}
    shards = [unit.shard(first, stop) for first, stop in plan.shards if not scored.issuperset(range(first, stop))]
    counts = {
        "audio_s": sum(result.duration_s or 0 for result in plan.settled) + sum(s.duration_s for s in plan.spans),
        "bytes_done": sum(plan.sizes.values()),
    }
    for shard in shards:
        for name, amount in plan.work_done(shard.first, shard.stop).items():
            counts[name] -= amount
    return Outcome(shards or [unit.model_copy(update={"kind": "gather"})], counts)


def _probe_page(workspace: Workspace, unit: Unit, suspect: Suspect) -> Plan:
    sizes = workspace.listing(unit.listing).pages[unit.page]
    settled: dict[str, FileResult] = {}
    with contextlib.suppress(NotFoundError):
        settled = {result.file: result for result in workspace.results(unit).files if result.status == "ok"}
    spans: list[Span] = []
    for file in [file for file in sizes if file not in settled]:
        if workspace.round > 1 and (size := workspace.audio_size(file)) is not None:
            sizes[file] = size  # The user may have mended the file since it was listed.
        try:
            spans += _probe_file(workspace, file, sizes[file], suspect(file))
        except AudioError as error:
            settled[file] = failed(file, str(error))
    lengths = (len(shard.spans) for shard in pack_shards(spans, shard_limit_s(workspace.manifest)))
    shards = tuple(itertools.pairwise(itertools.accumulate(lengths, initial=0)))
    return Plan(sizes=sizes, settled=tuple(settled.values()), spans=tuple(spans), shards=shards)


def _probe_file(workspace: Workspace, file: str, size: int, crashes: int) -> list[Span]:
    if crashes >= workspace.settings.max_attempts:
        raise AudioError(f"given up after {crashes} tries at the plan stage: it crashed its worker")
    if not size and not workspace.job.prefix:
        with contextlib.suppress(NotFoundError):
            raise AudioError(workspace.store.get(layout.unsent_key(workspace.job_id, file)).decode())
    manifest = workspace.manifest
    return plan_file(file, workspace.open_audio(file, size), manifest.recipe, shard_limit_s(manifest))
