import pytest

from birdfuse.models import Model
from birdfuse_services.fusion.sync import CONFIG_FILE, DIGEST_FILE, Sync
from birdfuse_services.jobs.registry import Registry
from tests.model_service.models import altered_model

pytestmark = pytest.mark.slow


def test_serving_gets_only_versions_that_load(backend, synthetic_model, tmp_path):
    from google.protobuf import text_format
    from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

    registry, folder = Registry(backend.store), tmp_path / 'the "módels"'
    good = registry.publish("birds", synthetic_model)
    broken = Model.load(altered_model(synthetic_model, tmp_path / "broken"))
    (broken.folder / "saved_model" / "saved_model.pb").write_bytes(b"not a graph")
    unservable = registry.publish("broken", Model.seal(broken.folder, broken.manifest).folder)
    for name in (f"birds/1/{DIGEST_FILE}", f"birds/7/{DIGEST_FILE}", "birds/.killed.draft/x", "birds/notes.txt"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("left from before")

    sync = Sync(backend.settings, folder)
    assert sync.once() == {unservable}
    assert sorted(str(path.relative_to(folder)) for path in folder.glob("*/*")) == ["birds/1", "birds/notes.txt"]
    assert (folder / "birds/1" / DIGEST_FILE).read_text() == registry.summary(good).digest
    assert (folder / "birds/1/assets.extra/tf_serving_warmup_requests").stat().st_size
    configs = text_format.Parse((folder / CONFIG_FILE).read_text(), ModelServerConfig()).model_config_list.config
    assert [(config.name, config.base_path) for config in configs] == [("birds", str(folder / "birds"))]

    before = {path: path.stat().st_ino for path in folder.rglob("*")}
    assert sync.once() == {unservable}
    assert {path: path.stat().st_ino for path in folder.rglob("*")} == before
