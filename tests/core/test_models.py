import json
import shutil

import numpy as np
import pytest

from birdfuse.errors import ModelError, PluginError
from birdfuse.models import STARTER_FOLDER, Model, OnnxRuntime
from birdfuse.models.channel import probe_signal
from birdfuse.spectrograms.mel import Mel

DAMAGED_CHANNEL = {"plugin": "mel", "version": "1", "shape": [8, 8, 1], "probe": "AAAA"}


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(STARTER_FOLDER, tmp_path / "modèle 鳥")


def rewrite(folder, **changes):
    path = folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | changes))


def test_the_starter_is_small_and_states_its_licence():
    model = Model.load()
    assert len(model.manifest.species) == 18
    assert "CC BY-NC-SA" in model.manifest.licence
    assert sum(path.stat().st_size for path in STARTER_FOLDER.rglob("*")) <= 10_000_000
    assert [plugin.name for plugin in model.open_plugins()] == ["stft", "mel", "chirplet"]


@pytest.mark.parametrize("precision", ["int8", "float32"])
def test_a_windows_score_does_not_depend_on_its_batch(folder, precision):
    model, rng = Model.load(folder), np.random.default_rng(0)
    images = {c.plugin: rng.integers(0, 256, (37, *c.shape), np.uint8) for c in model.manifest.channels}
    runtime = OnnxRuntime(model, precision)
    assert runtime.name == f"onnx-{precision}"
    whole = runtime.fuse(images)
    for size in (1, 2, 5):
        parts = [runtime.fuse({k: v[i : i + size] for k, v in images.items()}) for i in range(0, 37 + size, size)]
        np.testing.assert_array_equal(np.concatenate(parts), whole)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: (folder / "model.onnx").write_bytes(b"x"), "model.onnx: damaged"),
        (lambda folder: (folder / "model.int8.onnx").unlink(), "model.int8.onnx is missing"),
        (lambda folder: (folder / "manifest.json").unlink(), "not a model folder"),
        (lambda folder: (folder / "manifest.json").write_text("[1"), "not a birdfuse model manifest"),
        (lambda folder: rewrite(folder, format_version=2, added=1), "needs a newer birdfuse"),
        (lambda folder: rewrite(folder, checksums={"../outside": ""}), "checksums"),
        (lambda folder: rewrite(folder, checksums={}), "incomplete"),
        (lambda folder: rewrite(folder, species=[{"scientific_name": "A"}]), "other channels or species"),
        (lambda folder: rewrite(folder, channels=[DAMAGED_CHANNEL]), "probe image is damaged"),
    ],
)
def test_a_bad_model_is_refused_with_its_cause(folder, damage, cause):
    damage(folder)
    with pytest.raises(ModelError, match=cause):
        OnnxRuntime(Model.load(folder))


@pytest.mark.parametrize("grey_levels", [1, 2])
def test_a_plugin_may_drift_by_one_grey_level_only(monkeypatch, grey_levels):
    model = Model.load()
    image = model.open_plugins()[1](probe_signal(7200))
    monkeypatch.setattr(Mel, "version", "2")
    monkeypatch.setattr(Mel, "__call__", lambda self, sound: np.maximum(image, grey_levels) - grey_levels)
    if grey_levels == 1:
        assert model.open_plugins()[1].version == "2"
    else:
        with pytest.raises(PluginError, match="'mel' version 2 does not draw"):
            model.open_plugins()
