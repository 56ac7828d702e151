"""The procedures of docs/operations.md, on the Compose file's processes."""

import os
import re
from pathlib import Path

import pytest

from birdfuse.results import ResultOptions
from birdfuse_services.jobs import layout
from birdfuse_services.jobs.errors import ServiceError
from tests.deploy import compose
from tests.deploy.rehearsal import Rehearsal
from tests.deploy.tools import ROOT, read_secrets, run, tool
from tests.service.archive import record, tables
from tests.service.stack import wait_until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1500)]


def renew(path, *names):
    """Drop these secrets, and let the script make them anew. Return the plan that the file then gives."""
    kept = {name: value for name, value in (read_secrets(path) if names else {}).items() if name not in names}
    path.write_text("".join(f"{name}={value}\n" for name, value in kept.items()))
    run("sh", ROOT / "deploy" / "secrets.sh", path)
    return compose.plan(compose.render(path, "onnx", "store"))


def mirror(rehearsal, secrets, source, target):
    remote = {"TYPE": "s3", "PROVIDER": "Minio", "ENDPOINT": f"http://{rehearsal.address(None, 'store', 9000)}"}
    remote |= {"ACCESS_KEY_ID": secrets["STORE_ACCESS_KEY"], "SECRET_ACCESS_KEY": secrets["STORE_SECRET_KEY"]}
    variables = {f"RCLONE_CONFIG_STORE_{name}": value for name, value in remote.items()}
    variables |= {"PATH": f"{Path(tool('rclone')).parent}{os.pathsep}{os.environ['PATH']}", "RCLONE_CONFIG": os.devnull}
    run(ROOT / "deploy" / "mirror.sh", source, target, env=variables)


def tables_of(client, job, folder):
    wait_until(lambda: client.status(job.id).state != "running", "the job")
    client.download_results(job.id, folder)
    return tables(folder)


def test_a_token_is_rotated_with_an_overlap(images, tmp_path):
    path = tmp_path / "env"
    with Rehearsal(renew(path), images, tmp_path) as rehearsal:
        old = read_secrets(path)["API_TOKEN"]
        path.write_text(re.sub("(?m)^OTHER_API_TOKENS=$", f"OTHER_API_TOKENS={old}", path.read_text()))
        rehearsal.plan = renew(path, "API_TOKEN")
        new = read_secrets(path)["API_TOKEN"]
        rehearsal.start("api")
        assert new != old
        assert rehearsal.client(old).models() == rehearsal.client(new).models() == []

        rehearsal.stop("api")
        rehearsal.plan = renew(path, "OTHER_API_TOKENS")
        rehearsal.start("api")
        assert rehearsal.client(new).models() == []
        with pytest.raises(ServiceError, match="valid bearer token"):
            rehearsal.client(old).models()


def test_jobs_outlive_new_passwords_and_a_restore_into_empty_servers(images, tmp_path):
    path, backup, everything = tmp_path / "env", tmp_path / "backup", ResultOptions(min_confidence=0)
    clip = record(tmp_path / "audio" / "=dawn é #1 100%+?.wav", 10)
    with Rehearsal(renew(path), images, tmp_path) as rehearsal:
        rehearsal.start(*(names := set(rehearsal.plan.containers) - {"trainer"}))
        client, store = rehearsal.client(), rehearsal.backend().store
        client.upload_dataset("songs", clip.parent)
        done = client.submit(clip, options=everything)
        expected = tables_of(client, done, tmp_path / "first")
        rehearsal.stop("fusion")
        running = client.submit(clip, options=everything)
        wait_until(lambda: rehearsal.backend().redis.hlen("birdfuse:queue:fusion"), "the job to reach fusion")

        mirror(rehearsal, read_secrets(path), "store:birdfuse", backup)
        kept = {entry.key for entry in store.list("") if not entry.key.startswith(layout.SCRATCH)}
        assert {str(file.relative_to(backup)) for file in backup.rglob("*") if file.is_file()} == kept

        rehearsal.stop(*names - {"redis", "store"})
        rehearsal.stop("redis", "store")
        rehearsal.plan = renew(path, "REDIS_PASSWORD", "REDIS_URL", "STORE_SECRET_KEY")
        rehearsal.start(*names)
        assert tables_of(client, running, tmp_path / "rotated") == expected

        rehearsal.stop("api", "reconciler")
        rehearsal.backend().redis.flushdb()
        rehearsal.backend().store.delete_prefix("")
        with pytest.raises(AssertionError, match="holds no birdfuse model"):
            mirror(rehearsal, read_secrets(path), "store:birdfuse", backup)
        mirror(rehearsal, read_secrets(path), backup, "store:birdfuse")
        rehearsal.start("api")
        assert client.status(running.id).state == "running"
        rehearsal.start("reconciler")
        for job in (done, running):
            assert tables_of(client, job, tmp_path / job.id) == expected
        assert [dataset.name for dataset in client.datasets()] == ["songs"]
