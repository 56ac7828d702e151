"""One attempt at a training run: download, train, publish, compare. It runs in a process of its own."""

import contextlib
import logging
import re
import time
from pathlib import Path

from birdfuse.errors import BirdfuseError, DataError
from birdfuse.labels import content_hash, read_labels
from birdfuse.models import Model
from birdfuse.recipes import load_recipe
from birdfuse_services.jobs.datasets import Datasets
from birdfuse_services.jobs.errors import ConflictError, NotFoundError, OutageError
from birdfuse_services.jobs.logs import log_context
from birdfuse_services.jobs.model_records import ModelVersion, TrainingRun, Verdict
from birdfuse_services.jobs.registry import Registry
from birdfuse_services.jobs.settings import Settings
from birdfuse_services.jobs.store import Store
from birdfuse_services.jobs.training_runs import TrainingRuns
from birdfuse_services.trainer import gate

RETRY_S = 2
PROGRESS_S = 5
MAX_NOTES = 500

log = logging.getLogger(__name__)


def attempt(settings: Settings, run: TrainingRun, folder: Path) -> None:
    work = Attempt(Store(settings), run, folder)
    with log_context(run=run.request.id), contextlib.suppress(ConflictError):
        while True:
            try:
                return work.finish()
            except OutageError as error:
                log.warning("%s", error)
                time.sleep(RETRY_S)


class Attempt:
    """Each step finds what an earlier attempt left in `folder` or in the run's record, and goes on from there."""

    def __init__(self, store: Store, run: TrainingRun, folder: Path) -> None:
        self._run, self._request, self._folder = run, run.request, folder
        self._runs, self._registry, self._datasets = TrainingRuns(store), Registry(store), Datasets(store)
        self._notes = dict.fromkeys(run.notes)
        self._shown_at = 0.0

    def finish(self) -> None:
        try:
            self._report(message="downloading labelled data")
            data = {
                name: self._datasets.download(name, self._folder / "data" / name) for name in self._request.datasets
            }
            recordings = self._read_labels([data[name] for name in self._request.data])
            self._read_labels([data[name] for name in [self._request.other_species] if name])
            version = self._run.version or self._publish(self._train(data, recordings))
            verdict = self._promote_if_no_worse(version, recordings)
        except (OutageError, ConflictError):
            raise
        except (BirdfuseError, OSError) as error:
            log.error("failed: %s", error)
            self._report(state="failed", message=self._without_local_paths(str(error)))
        else:
            log.info("published %s: %s", version, verdict.reason, extra={"promoted": verdict.promoted})
            self._report(state="done", message="", verdict=verdict)

    def note(self, message: str) -> None:
        log.info("%s", message)
        if len(self._notes) < MAX_NOTES:
            self._notes[self._without_local_paths(message)] = None

    def progress(self, stage: str, done: int, total: int) -> None:
        if time.monotonic() > self._shown_at + PROGRESS_S:
            self._shown_at = time.monotonic()
            with contextlib.suppress(OutageError):  # Training needs no store.
                self._report(message=f"{stage}, {done / max(1, total):.0%}")

    def _report(self, **fields: object) -> None:
        self._run = self._runs.report(self._run, notes=tuple(self._notes), **fields)

    def _without_local_paths(self, text: str) -> str:
        for name in self._request.datasets:
            text = text.replace(f"{self._folder / 'data' / name / 'files'}/", "")
        text = re.sub(rf"{re.escape(str(self._folder))}/published/\w+", "the published model", text)
        return text.encode(errors="backslashreplace").decode()

    def _read_labels(self, folders: list[Path]) -> gate.Hashed:
        recordings = read_labels(folders).recordings if folders else ()
        for recording in recordings:
            if not recording.path.is_relative_to(self._folder / "data"):
                raise DataError(f"a table names {recording.path}, which is outside its data set; use relative paths")
        return [(recording, content_hash(recording.path)) for recording in recordings if recording.path.is_file()]

    def _fetch(self, model: ModelVersion) -> Model:
        return self._registry.fetch(model, self._folder / "published")

    def _train(self, data: dict[str, Path], recordings: gate.Hashed) -> Path:
        from birdfuse.training import train

        request, out = self._request, self._folder / "model"
        if out.exists():
            return out
        parent = self._fetch(self._registry.resolve(request.start_from)) if request.start_from else None
        train(
            [data[name] for name in request.data],
            out,
            noise=data.get(request.noise or ""),
            other_species=data.get(request.other_species or ""),
            recipe=request.recipe,
            seed=request.seed,
            from_scratch=request.from_scratch,
            start_from=parent.folder if parent else None,
            add_channels=request.add_channels,
            hold_out=self._hold_out(recordings, parent),
            licence=request.licence,
            observer=self,
        )
        return out

    def _hold_out(self, recordings: gate.Hashed, parent: Model | None) -> set[str]:
        recipe = self._request.recipe or "default"
        from_starter = (load_recipe(recipe) if isinstance(recipe, str) else recipe).fitting.from_starter
        ancestor = parent or (Model.load() if from_starter and not self._request.from_scratch else None)
        manifests = [ancestor.manifest] if ancestor else []
        with contextlib.suppress(NotFoundError):  # A first version has no current one.
            manifests.append(self._registry.manifest(self._registry.resolve(self._request.model)))
        return gate.choose_hold_out(recordings, *manifests)

    def _publish(self, folder: Path) -> ModelVersion:
        self._report(message="publishing")  # A cancelled or replaced attempt stops here.
        version = self._registry.publish(self._request.model, folder)
        self._report(version=version)
        return version

    def _promote_if_no_worse(self, version: ModelVersion, recordings: gate.Hashed) -> Verdict:
        while (current := self._registry.resolve(version.name)) != version:
            self._report(message=f"comparing {version} with {current}")
            verdict = gate.compare(self._fetch(version), self._fetch(current), recordings)
            if not verdict.promoted:
                return verdict
            self._report(message=f"promoting {version}")
            with contextlib.suppress(ConflictError):  # Another version became current meanwhile: compare with that.
                self._registry.promote(version, replacing=current)
                return verdict
        first = version.version == 1
        return Verdict(promoted=True, reason="it is the first version" if first else "it had already been promoted")
