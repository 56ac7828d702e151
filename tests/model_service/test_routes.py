import io
import json
import re
import tarfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from birdfuse.labels import content_hash, read_labels
from birdfuse_services.api import models as model_routes
from birdfuse_services.cli.main import app
from birdfuse_services.jobs.datasets import Datasets
from birdfuse_services.jobs.errors import ConflictError, NotFoundError, ServiceError, TooLargeError
from birdfuse_services.jobs.model_records import TrainingRequest
from tests.model_service.models import hollow_model
from tests.service.stack import TOKEN


@pytest.fixture
def birdfuse(api_url):
    def run(*arguments, status=0):
        variables = {"BIRDFUSE_URL": api_url, "BIRDFUSE_TOKEN": TOKEN, "COLUMNS": "200"}
        result = CliRunner().invoke(app, list(map(str, arguments)), env=variables, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.stdout

    return run


@pytest.fixture
def labelled(tmp_path):
    files = {"train/Aus bus/1.wav": "one", "train/Aus bus/é #2%.wav": "two", "train/Cus dus/1.wav": "three"}
    files |= {"train/Cus dus/empty.wav": "", "train/.trash/labels.csv": "x", "train/photo.jpg": "x", "secret.csv": "x"}
    files["manifest.csv"] = "path,group\ntrain/Aus bus/1.wav,dawn\ntrain/Cus dus/1.wav,dawn\n"
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path / "train"


def tar_of(folder, *extras, without=""):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w") as tar:
        tar.add(folder, ".", filter=lambda member: None if member.name == f"./{without}" else member)
        for member in extras:
            tar.addfile(member)
    return content.getvalue()


def test_models_are_published_promoted_and_rolled_back(birdfuse, client, tmp_path):
    first, second = hollow_model(tmp_path / "birds"), hollow_model(tmp_path / "better", 1)
    for _ in range(2):
        assert birdfuse("models", "publish", first) == "birds:1 is published and current.\n"
    assert "birds:1 stays current" in birdfuse("models", "publish", second, "--name", "birds")
    assert birdfuse("models", "promote", "birds:2") == "birds:2 is current.\n"
    assert [line.split()[0] for line in birdfuse("models", "list").splitlines() if "current" in line] == ["birds:2"]
    assert birdfuse("models", "rollback", "birds") == "birds:1 is current.\n"
    assert "birds:2 is published and current" in birdfuse("models", "publish", second, "--name", "birds", "--promote")
    assert json.loads(birdfuse("models", "list", "--json"))["history"] == [1, 2]
    assert client.request("GET", "/models/birds/versions/2").json()["seed"] == 1


def test_only_the_files_in_a_manifest_are_unpacked(client, backend, tmp_path):
    stray = tarfile.TarInfo(str(tmp_path / "stray"))
    client.request("PUT", "/models/birds/versions", content=tar_of(hollow_model(tmp_path / "model"), stray))
    assert not (tmp_path / "stray").exists()
    assert len(list(backend.store.list("models/files/"))) == 4


def test_bad_uploads_get_no_version(client, tmp_path, monkeypatch):
    def refused(content, message, kind=ServiceError):
        with pytest.raises(kind, match=message):
            client.request("PUT", "/models/birds/versions", content=content)

    folder = hollow_model(tmp_path / "model")
    link = tarfile.TarInfo("model.onnx")
    link.type, link.linkname = tarfile.SYMTYPE, str(folder / "model.onnx")
    refused(b"not a tar file", "uncompressed tar")
    refused(tar_of(folder)[:2000], "incomplete|uncompressed tar")
    refused(tar_of(folder, link, without="model.onnx"), "model.onnx is missing")
    refused(tar_of(folder, *[tarfile.TarInfo("x")] * model_routes.MAX_MODEL_FILES), "1000 files", TooLargeError)
    (folder / "model.onnx").write_text("damaged")
    refused(tar_of(folder), "^upload/model.onnx: damaged")
    fields = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(fields | {"checksums": {"../stray": "0"}}))
    refused(tar_of(folder, tarfile.TarInfo("../stray")), "checksums")
    monkeypatch.setattr(model_routes, "MAX_MODEL_BYTES", 100)
    refused(tar_of(folder), "at most", TooLargeError)
    assert client.models() == []


def test_a_garbled_upload_is_refused_or_is_the_same_model(client, tmp_path):
    content = tar_of(hollow_model(tmp_path / "model"))
    client.request("PUT", "/models/birds/versions", content=content)
    manifest_at = content.index(b'{\n "format_version"')
    outside_manifest = st.integers(0, manifest_at - 1) | st.integers(content.index(b"./model.onnx"), len(content) - 1)

    @given(outside_manifest, st.binary(min_size=1, max_size=1) | st.none())
    def check(at, byte):
        garbled = content[:at] + (byte + content[at + 1 :] if byte else b"")
        try:
            outcome = client.request("PUT", "/models/birds/versions", content=garbled).text
        except ServiceError as error:
            outcome = str(error)
        assert re.match(r'(the )?upload|{"name":"birds","version":1}', outcome)

    check()


def test_a_data_set_mirrors_its_folder_and_sends_each_file_once(client, backend, labelled, tmp_path):
    def described(folder):
        return [(r.path.relative_to(folder), r.species, r.group) for r in read_labels([folder]).recordings]

    sent = []
    assert client.upload_dataset("birds", labelled, lambda done, total: sent.append(done)).files == 5
    (labelled / "Aus bus/1.wav").write_text("ONE")
    (labelled / "Aus bus/é #2%.wav").rename(labelled / "Cus dus/é #2%.wav")
    client.upload_dataset("birds", labelled, lambda done, total: sent.append(done))
    assert sent == [1, 2, 3, 4, 5, 1]
    copy = Datasets(backend.store).download("birds", tmp_path / "copy")
    assert described(copy) == described(labelled)
    assert (copy / "Aus bus/1.wav").read_text() == "ONE"
    client.delete_dataset("birds")
    assert list(backend.store.list("datasets/")) == []


@pytest.mark.parametrize("content", [b"", b"other bytes"])
def test_a_file_that_does_not_match_its_hash_is_not_stored(client, backend, labelled, content):
    with pytest.raises(ServiceError, match="does not match its hash"):
        client.request("PUT", f"/datasets/birds/files/{content_hash(labelled / 'Aus bus/1.wav')}", content=content)
    assert list(backend.store.list("datasets/")) == []


@pytest.mark.parametrize("path", ["../a.wav", "/a.wav", "train/../../a.wav", "train", "train/a.wav/b.wav", "a\0.wav"])
def test_a_data_sets_paths_stay_inside_it(client, path):
    files = dict.fromkeys(("train/a.wav", path), "0" * 32)
    with pytest.raises(ServiceError):
        client.request("POST", "/datasets/birds", json={"folder": "train", "files": files})


def test_a_run_is_queued_once_and_can_be_cancelled(birdfuse, client, labelled):
    assert "holds 5 files" in birdfuse("datasets", "upload", labelled)
    assert "train" in birdfuse("datasets", "list")
    assert "queued" in birdfuse("training", "start", "train", "--model", "birds", "--recipe", "paper")
    (run,) = client.training_runs()
    assert run.request.recipe.rate_hz == 44_100
    assert client.start_training(run.request) == run
    with pytest.raises(ConflictError, match="another training run"):
        client.start_training(run.request.model_copy(update={"seed": 1}))
    with pytest.raises(ConflictError, match="needs train"):
        client.delete_dataset("train")
    birdfuse("training", "cancel", run.request.id)
    assert "cancelled" in birdfuse("training", "status", run.request.id, "--wait", status=1)
    assert "cancelled" in birdfuse("training", "list")
    birdfuse("datasets", "delete", "train")
    assert client.datasets() == []


@pytest.mark.parametrize(
    ("fields", "kind", "message"),
    [
        ({"noise": "rain"}, NotFoundError, "no data set named rain"),
        ({"start_from": "bats"}, NotFoundError, "no model named bats"),
        ({"add_channels": ["pcen"]}, ServiceError, "which one to start from"),
        ({"recipe": "my-recipe.toml"}, ServiceError, "recipe"),
    ],
)
def test_a_run_that_cannot_work_is_refused_at_once(client, labelled, fields, kind, message):
    client.upload_dataset("train", labelled)
    request = TrainingRequest(model="birds", data=["train"]).model_dump(mode="json") | fields
    with pytest.raises(kind, match=message):
        client.request("POST", "/training-runs", json=request)
    assert list(client.training_runs()) == []
