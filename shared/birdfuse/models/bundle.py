"""A model's folder. Opening one runs no code from it."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from birdfuse.errors import ModelError
from birdfuse.models.manifest import MANIFEST_FILE, MAX_MANIFEST_BYTES, Manifest
from birdfuse.spectrograms import Spectrogram

STARTER_FOLDER = Path(__file__).with_name("starter")
WEIGHTS_FILE = "model.weights.h5"
ONNX_FILES = {"float32": "model.onnx", "int8": "model.int8.onnx"}
SAVED_MODEL_FOLDER = "saved_model"


@dataclass(frozen=True)
class Model:
    folder: Path
    manifest: Manifest

    @classmethod
    def load(cls, folder: str | Path | None = None) -> "Model":
        """Open a model, or the starter model, and check each file against its checksum."""
        folder = STARTER_FOLDER if folder is None else Path(folder)
        path = folder / MANIFEST_FILE
        if not path.is_file():
            raise ModelError(f"{folder}: not a model folder: it has no {MANIFEST_FILE}")
        if path.stat().st_size > MAX_MANIFEST_BYTES:
            raise ModelError(f"{path}: larger than {MAX_MANIFEST_BYTES // 2**20} MiB")
        manifest = Manifest.parse(path.read_bytes(), path)
        for name in (WEIGHTS_FILE, ONNX_FILES["float32"], *manifest.checksums):
            if not (folder / name).is_file() or name not in manifest.checksums:
                raise ModelError(f"{folder}: the model is incomplete: {name} is missing")
        for name, digest in manifest.checksums.items():
            if _checksum(folder / name) != digest:
                raise ModelError(f"{folder / name}: damaged: it does not match its checksum")
        return cls(folder, manifest)

    @classmethod
    def seal(cls, folder: Path, manifest: Manifest) -> "Model":
        """Write the manifest into a folder that is being built, with checksums of all that it holds."""
        files = sorted(path for path in folder.rglob("*") if path.is_file() and path != folder / MANIFEST_FILE)
        checksums = {path.relative_to(folder).as_posix(): _checksum(path) for path in files}
        manifest = manifest.model_copy(update={"checksums": checksums})
        (folder / MANIFEST_FILE).write_text(manifest.model_dump_json(indent=1) + "\n", "utf-8")
        return cls(folder, manifest)

    def open_plugins(self) -> list[Spectrogram[Any]]:
        return [channel.open(self.manifest.recipe) for channel in self.manifest.channels]


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
