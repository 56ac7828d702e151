"""Routes for labelled data and training runs."""

from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Path, Query

from birdfuse.errors import DataError
from birdfuse_services.api.dependencies import UPLOAD_BODY, BackendDep, Limit, UploadDep
from birdfuse_services.jobs.datasets import Datasets
from birdfuse_services.jobs.errors import ConflictError
from birdfuse_services.jobs.model_records import ContentHash, Dataset, DatasetFiles, TrainingRequest, TrainingRun
from birdfuse_services.jobs.registry import Registry
from birdfuse_services.jobs.training_runs import TrainingRuns

router = APIRouter(tags=["training"])


@router.get("/datasets")
def list_datasets(backend: BackendDep) -> list[Dataset]:
    return Datasets(backend.store).summaries()


@router.get("/datasets/{name}")
def get_dataset(name: str, backend: BackendDep) -> Dataset:
    return Datasets(backend.store).get(name)


@router.post("/datasets/{name}")
def define_dataset(name: str, listing: DatasetFiles, backend: BackendDep) -> list[str]:
    """Make the data set hold exactly these files. If the reply lists hashes, upload those files and ask again."""
    return Datasets(backend.store).define(name, listing)


@router.put("/datasets/{name}/files/{content_hash}", status_code=204, openapi_extra=UPLOAD_BODY)
def upload_file(
    name: str, content_hash: Annotated[ContentHash, Path()], upload: UploadDep, backend: BackendDep
) -> None:
    Datasets(backend.store).add_file(name, content_hash, upload.chunks, upload.size)


@router.delete("/datasets/{name}", status_code=204)
def delete_dataset(name: str, backend: BackendDep) -> None:
    for run in TrainingRuns(backend.store).unfinished():
        if name in run.request.datasets:
            raise ConflictError(f"training run {run.request.id} needs {name}; wait for it or cancel it")
    Datasets(backend.store).delete(name)


@router.post("/training-runs", status_code=201)
def start_training(request: TrainingRequest, backend: BackendDep) -> TrainingRun:
    """Queue a run for `birdfuse trainer`."""
    for name in request.datasets:
        Datasets(backend.store).get(name)
    if request.start_from:
        Registry(backend.store).resolve(request.start_from)
    elif request.add_channels:
        raise DataError("a channel is added to a published model: say which one to start from")
    return TrainingRuns(backend.store).create(request)


@router.get("/training-runs")
def list_training_runs(
    backend: BackendDep,
    after: Annotated[str, Query(description="The id of the last run in the page before.")] = "",
    limit: Limit = 100,
) -> list[TrainingRun]:
    return list(islice(TrainingRuns(backend.store).after(after), limit))


@router.get("/training-runs/{run_id}")
def get_training_run(run_id: str, backend: BackendDep) -> TrainingRun:
    return TrainingRuns(backend.store).get(run_id)


@router.post("/training-runs/{run_id}/cancel")
def cancel_training_run(run_id: str, backend: BackendDep) -> TrainingRun:
    return TrainingRuns(backend.store).cancel(run_id)
