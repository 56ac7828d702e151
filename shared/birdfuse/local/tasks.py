"""What a worker does. Probing happens here too, so that it runs on every core."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from birdfuse.errors import AudioError
from birdfuse.models import Model, OnnxRuntime, Precision
from birdfuse.pipeline import Evidence, FileResult, Scorer, Span, detect, failed, plan_file


class Settings(NamedTuple):
    model: Model
    precision: Precision
    thresholds: Sequence[float]
    shard_s: float


class File(NamedTuple):
    number: int
    name: str
    path: Path


class Part(NamedTuple):
    """One span of a file that is too long for one worker."""

    file: File
    span: Span


Task = list[File] | Part
Outcome = FileResult | list[Span] | Evidence
Reply = list[Outcome]
"""One outcome for a part; for files, one each until a shard's worth of audio is done."""


class Analyst:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.scorer = Scorer(settings.model, OnnxRuntime(settings.model, settings.precision))

    def __call__(self, task: Task) -> Reply:
        if isinstance(task, Part):
            return [self._attempt(task.file, task.span)]
        reply: Reply = []
        done_s = 0.0
        for file in task:
            reply.append(outcome := self._attempt(file))
            if not isinstance(outcome, FileResult):
                break
            if (done_s := done_s + (outcome.duration_s or 0)) >= self.settings.shard_s:
                break
        return reply

    def _attempt(self, file: File, span: Span | None = None) -> Outcome:
        try:
            return self.scorer.score_span(span, file.path, self.settings.thresholds) if span else self._begin(file)
        except AudioError as error:
            return failed(file.name, str(error))
        except Exception as error:  # Whatever one file sets off must not cost the others.
            return failed(file.name, f"unexpected fault: {error!r}"[:500])

    def _begin(self, file: File) -> FileResult | list[Span]:
        recipe, thresholds = self.scorer.manifest.recipe, self.settings.thresholds
        spans = plan_file(file.name, file.path, recipe, self.settings.shard_s)
        if len(spans) > 1:
            return spans
        evidence = self.scorer.score_span(spans[0], file.path, thresholds)
        return detect(file.name, spans[0].info, [evidence], recipe, thresholds)
