from concurrent.futures import ThreadPoolExecutor

import pytest

from birdfuse.errors import DataError, ModelError
from birdfuse.models import Model
from birdfuse_services.jobs.errors import ConflictError, NotFoundError
from birdfuse_services.jobs.registry import NAMES, Registry
from tests.model_service.models import hollow_model


@pytest.fixture
def registry(backend):
    return Registry(backend.store)


def test_concurrent_publishes_give_each_model_one_number(registry, tmp_path):
    folders = [hollow_model(tmp_path / str(seed), seed) for seed in range(8)]
    with ThreadPoolExecutor(16) as threads:
        versions = list(threads.map(lambda folder: registry.publish("birds", folder), folders * 2))
    assert versions[:8] == versions[8:]
    assert sorted(model.version for model in versions[:8]) == list(range(1, 9))
    assert [registry.manifest(model).seed for model in versions[:8]] == list(range(8))


def test_promotions_are_rolled_back_in_order_and_numbers_are_not_reused(registry, tmp_path):
    first, second, third = (registry.publish("birds", hollow_model(tmp_path / str(seed), seed)) for seed in range(3))
    assert registry.resolve("birds") == first
    for model in (third, second, second):
        registry.promote(model)
    assert registry.rollback(second).current == third
    with pytest.raises(ConflictError, match="current version is birds:3"):
        registry.rollback(second)
    with pytest.raises(ConflictError, match="current version is birds:3"):
        registry.promote(second, replacing=first)
    assert registry.rollback(third).current == first
    with pytest.raises(ConflictError, match="no version was current before"):
        registry.rollback(first)
    assert registry.publish("birds", hollow_model(tmp_path / "3", 3)).version == 4
    assert registry.resolve("birds:2") == second


def test_the_cache_is_shared_and_mends_itself(registry, tmp_path):
    source = Model.load(hollow_model(tmp_path / "model"))
    version = registry.publish("birds", source.folder)
    with ThreadPoolExecutor(4) as threads:
        models = list(threads.map(lambda _: registry.fetch(version, tmp_path / "cache"), range(4)))
    assert [model.manifest for model in models] == [source.manifest] * 4
    assert list((tmp_path / "cache").iterdir()) == [models[0].folder]
    (models[0].folder / "model.onnx").write_text("damaged")
    assert (registry.fetch(version, tmp_path / "cache").folder / "model.onnx").read_text() == "model.onnx 0"


def test_a_damaged_model_gets_no_version(registry, tmp_path):
    (hollow_model(tmp_path / "model") / "model.onnx").write_text("damaged")
    with pytest.raises(ModelError, match="checksum"):
        registry.publish("birds", tmp_path / "model")
    assert registry.models() == []


@pytest.mark.parametrize(
    ("text", "kind", "message"),
    [
        ("bats", NotFoundError, "there are: birds"),
        ("birds:2", NotFoundError, "its newest is 1"),
        ("birds:0", NotFoundError, "no version 0"),
        ("birds:latest", DataError, "NAME:3"),
        ("../birds", DataError, "cannot be a name"),
        ("birds\n", DataError, "cannot be a name"),
    ],
)
def test_a_wrong_name_is_explained(registry, tmp_path, text, kind, message):
    registry.publish("birds", hollow_model(tmp_path / "model"))
    with pytest.raises(kind, match=message):
        registry.resolve(text)


def test_a_newer_record_is_refused(registry, backend):
    backend.store.put(f"{NAMES}birds", b'{"format_version": 99, "record": {}}')
    with pytest.raises(DataError, match="needs a newer birdfuse"):
        registry.resolve("birds")
