"""The client's calls for models, labelled data and training runs."""

import tarfile
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from birdfuse.audio import find_audio
from birdfuse.errors import DataError
from birdfuse.labels import content_hash
from birdfuse.labels.locate import own_path
from birdfuse.models import Model
from birdfuse.models.manifest import MANIFEST_FILE
from birdfuse_services.client.base import Connection
from birdfuse_services.jobs.model_records import (
    MAX_DATASET_FILES,
    Dataset,
    ModelVersion,
    NamedModel,
    TrainingRequest,
    TrainingRun,
    check_name,
)

UPLOAD_THREADS = 4


class ModelCalls(Connection):
    def models(self) -> list[NamedModel]:
        return [NamedModel.model_validate(fields) for fields in self.request("GET", "/models").json()]

    def model(self, name: str) -> NamedModel:
        return NamedModel.model_validate(self.request("GET", f"/models/{check_name(name)}").json())

    def publish_model(self, name: str, folder: str | Path | None = None) -> ModelVersion:
        """Publish a model folder, or the starter model. Only a name's first version becomes current by itself."""
        path, model = f"/models/{check_name(name)}/versions", Model.load(folder)
        with tempfile.TemporaryDirectory() as scratch:
            with tarfile.open(archive := Path(scratch) / "model.tar", "w", dereference=True) as tar:
                for file in (MANIFEST_FILE, *model.manifest.checksums):
                    tar.add(model.folder / file, file)
            return ModelVersion.model_validate(self.upload(path, archive))

    def promote_model(self, name: str, version: int) -> NamedModel:
        reply = self.request("POST", f"/models/{check_name(name)}/versions/{version}/promote")
        return NamedModel.model_validate(reply.json())

    def rollback_model(self, name: str) -> NamedModel:
        reply = self.request("POST", f"/models/{name}/versions/{self.model(name).current.version}/rollback")
        return NamedModel.model_validate(reply.json())

    def datasets(self) -> list[Dataset]:
        return [Dataset.model_validate(fields) for fields in self.request("GET", "/datasets").json()]

    def upload_dataset(
        self, name: str, folder: str | Path, on_progress: Callable[[int, int], None] = lambda done, total: None
    ) -> Dataset:
        """Make a data set hold this folder's recordings and tables. Only files that the service lacks are sent."""
        route, folder = f"/datasets/{check_name(name)}", own_path(Path(folder))
        folder = folder if _manifests_beside(folder) else folder.resolve()
        paths = _labelled_files(folder)
        with ThreadPoolExecutor(UPLOAD_THREADS) as threads:
            hashes = dict(zip(paths, threads.map(content_hash, paths.values()), strict=True))
            by_hash = {hashes[name]: path for name, path in paths.items()}
            while missing := self.request("POST", route, json={"folder": folder.name, "files": hashes}).json():
                uploads = threads.map(lambda key: self.upload(f"{route}/files/{key}", by_hash[key]), missing)
                for done, _ in enumerate(uploads, 1):
                    on_progress(done, len(missing))
        return Dataset.model_validate(self.request("GET", route).json())

    def delete_dataset(self, name: str) -> None:
        self.request("DELETE", f"/datasets/{check_name(name)}")

    def start_training(self, request: TrainingRequest) -> TrainingRun:
        reply = self.request("POST", "/training-runs", json=request.model_dump(mode="json"))
        return TrainingRun.model_validate(reply.json())

    def training_run(self, run_id: str) -> TrainingRun:
        return TrainingRun.model_validate(self.request("GET", f"/training-runs/{check_name(run_id)}").json())

    def training_runs(self) -> Iterator[TrainingRun]:
        after = ""
        while page := self.request("GET", "/training-runs", params={"after": after}).json():
            yield from map(TrainingRun.model_validate, page)
            after = page[-1]["request"]["id"]

    def wait_for_training(self, run_id: str, on_poll: Callable[[TrainingRun], None] = lambda run: None) -> TrainingRun:
        while not (run := self.training_run(run_id)).finished:
            on_poll(run)
            time.sleep(1)
        return run

    def cancel_training(self, run_id: str) -> TrainingRun:
        return TrainingRun.model_validate(self.request("POST", f"/training-runs/{check_name(run_id)}/cancel").json())


def _manifests_beside(folder: Path) -> list[Path]:
    """A `manifest.csv` in a folder's parent may say which recordings are of one outing."""
    return [path for path in folder.parent.glob("*.*") if path.name.lower() == "manifest.csv"]


def _labelled_files(folder: Path) -> dict[str, Path]:
    """A folder's recordings and tables, named from its parent."""
    if not folder.is_dir() or not (recordings := [folder / name for name in find_audio([folder]).names]):
        raise DataError(f"{folder}: not a folder with recordings in it")
    # rglob does not enter linked folders, but their recordings lead there.
    nearby = {*folder.rglob("*"), *(path for place in {file.parent for file in recordings} for path in place.glob("*"))}
    tables = [path for path in nearby if path.suffix.lower() in (".csv", ".tsv", ".txt") and path.is_file()]
    files = {}
    for path in sorted({*recordings, *tables, *_manifests_beside(folder)}):
        name = path.relative_to(folder.parent).as_posix()
        if name != name.encode(errors="replace").decode():
            raise DataError(f"{str(path)!a}: its name is not UTF-8; rename it")
        if "/." not in name:
            files[name] = path
    if len(files) > MAX_DATASET_FILES:
        raise DataError(f"{folder}: a data set may hold {MAX_DATASET_FILES} files at most; split it into several")
    return files
