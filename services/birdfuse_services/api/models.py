"""Routes for named models and their versions."""

import shutil
import tarfile
import tempfile
from itertools import islice
from pathlib import Path
from typing import IO

from fastapi import APIRouter

from birdfuse.errors import ModelError
from birdfuse.models import Manifest
from birdfuse.models.manifest import MANIFEST_FILE, MAX_MANIFEST_BYTES
from birdfuse_services.api.dependencies import UPLOAD_BODY, BackendDep, UploadDep
from birdfuse_services.jobs.errors import TooLargeError
from birdfuse_services.jobs.model_records import ModelVersion, NamedModel, check_name
from birdfuse_services.jobs.registry import Registry

MAX_MODEL_BYTES = 2 * 2**30
MAX_MODEL_FILES = 1000

router = APIRouter(prefix="/models", tags=["models"])


@router.get("")
def list_models(backend: BackendDep) -> list[NamedModel]:
    return Registry(backend.store).models()


@router.get("/{name}")
def get_model(name: str, backend: BackendDep) -> NamedModel:
    return Registry(backend.store).get(name)


@router.put("/{name}/versions", openapi_extra=UPLOAD_BODY)
def publish(name: str, upload: UploadDep, backend: BackendDep) -> ModelVersion:
    """Publish a model folder's files, sent as an uncompressed tar. Sending them again makes no new version."""
    check_name(name)
    if upload.size > MAX_MODEL_BYTES:
        raise TooLargeError(f"a model may hold {MAX_MODEL_BYTES // 2**30} GiB at most")
    with tempfile.TemporaryFile() as archive, tempfile.TemporaryDirectory() as folder:
        archive.writelines(upload.chunks)
        archive.seek(0)
        try:
            _unpack(archive, Path(folder))
            return Registry(backend.store).publish(name, Path(folder))
        except (tarfile.TarError, OSError, ValueError, RecursionError) as error:
            cause = error.strerror if isinstance(error, OSError) else str(error)
            raise ModelError(f"the upload cannot be unpacked as an uncompressed tar file: {cause}") from error
        except ModelError as error:
            raise ModelError(str(error).replace(folder, "upload")) from error


@router.get("/{name}/versions/{version}")
def get_manifest(name: str, version: int, backend: BackendDep) -> Manifest:
    registry = Registry(backend.store)
    return registry.manifest(registry.resolve(f"{name}:{version}"))


@router.post("/{name}/versions/{version}/promote")
def promote(name: str, version: int, backend: BackendDep) -> NamedModel:
    """Make this version the one that new jobs use. Jobs that exist keep theirs."""
    registry = Registry(backend.store)
    return registry.promote(registry.resolve(f"{name}:{version}"))


@router.post("/{name}/versions/{version}/rollback")
def rollback(name: str, version: int, backend: BackendDep) -> NamedModel:
    """Return from this version, which must be current, to the one that was current before it."""
    registry = Registry(backend.store)
    return registry.rollback(registry.resolve(f"{name}:{version}"))


def _unpack(archive: IO[bytes], folder: Path) -> None:
    """Write the manifest and the plain files that it lists. Its names cannot leave `folder`; the tar's are not used."""
    with tarfile.open(fileobj=archive, mode="r:") as tar:
        members = list(islice(tar, MAX_MODEL_FILES + 1))
        if len(members) > MAX_MODEL_FILES:
            raise TooLargeError(f"a model may hold {MAX_MODEL_FILES} files at most")
        files = {
            member.name.removeprefix("./"): member for member in members if member.isreg() and not member.issparse()
        }

        def write(name: str, limit_bytes: int) -> Path:
            if name not in files or not (source := tar.extractfile(files[name])):
                raise ModelError(f"upload: the model is incomplete: {name} is missing")
            if files[name].size > limit_bytes:
                raise TooLargeError(f"upload: {name} is larger than the limit of {limit_bytes} bytes")
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with (folder / name).open("wb") as target:
                shutil.copyfileobj(source, target)
            return folder / name

        manifest_path = write(MANIFEST_FILE, MAX_MANIFEST_BYTES)
        for name in Manifest.parse(manifest_path.read_bytes(), manifest_path).checksums:
            write(name, MAX_MODEL_BYTES)
