"""What the API refuses."""

import ntpath
import os
import socket
import ssl

import httpx
import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from birdfuse.errors import DataError
from birdfuse_services.api.app import create_app
from birdfuse_services.api.guard import MAX_JSON_BYTES
from birdfuse_services.client import Client
from birdfuse_services.jobs.backend import Backend
from birdfuse_services.jobs.broker import create_celery
from birdfuse_services.jobs.errors import ConflictError, NotFoundError, OutageError, ServiceError, TooLargeError
from birdfuse_services.jobs.names import check_file_name
from birdfuse_services.jobs.records import StoredFile
from birdfuse_services.jobs.servers import HOST, free_ports
from birdfuse_services.jobs.settings import Settings
from birdfuse_services.jobs.store import Store
from tests.service.stack import TOKEN


@pytest.fixture
def environment(environment):
    return environment | {"BIRDFUSE_API_TOKENS": f"{TOKEN}, the-next-token", "BIRDFUSE_MAX_UPLOAD_BYTES": "1000"}


@pytest.fixture
def open_job(client, hands):
    return client.request("POST", "/jobs", json={}).json()["id"]


def test_only_health_and_docs_need_no_token(api_url):
    with httpx.Client(base_url=api_url, timeout=60) as http:
        paths = http.get("/openapi.json").json()["paths"]
        assert {"/v1/jobs", "/v1/models"} <= paths.keys()
        assert {http.get(path).status_code for path in ("/healthz", "/readyz", "/docs")} == {200}
        for path in paths.keys() - {"/healthz", "/readyz"}:
            for method, operation in paths[path].items():
                assert operation["security"]
                for header in ("Bearer wrong", f"Basic {TOKEN}", "Bearer", "Bearer é".encode()):
                    assert http.request(method, path, headers={"Authorization": header}).status_code == 401


def test_each_listed_token_works(api_url):
    assert list(Client(api_url, "the-next-token").jobs()) == []
    with pytest.raises(ServiceError, match="bearer token"):
        list(Client(api_url, f"{TOKEN}, the-next-token").jobs())


def test_the_api_does_not_run_without_a_token(backend):
    with pytest.raises(DataError, match="BIRDFUSE_API_TOKENS"):
        create_app(Backend.open(backend.settings.model_copy(update={"api_tokens": ()})))


def test_bad_settings_are_named_and_secrets_are_not_shown(environment):
    with pytest.raises(DataError, match="BIRDFUSE_LEASE_S") as caught:
        Settings.load(environment | {"BIRDFUSE_LEASE_S": "soon"})
    assert environment["BIRDFUSE_STORE_SECRET_KEY"] not in str(caught.value)
    with pytest.raises(DataError, match="own bucket"):
        Settings.load(environment | {"BIRDFUSE_SOURCE_BUCKETS": environment["BIRDFUSE_BUCKET"]})


def test_a_misspelt_setting_is_refused(environment, monkeypatch):
    for name in ("TOKEN", "URL", "REDIS_PORT", "STORE_PORT", "SERVING_SERVICE_HOST", "API_PORT"):
        monkeypatch.setenv(f"BIRDFUSE_{name}", "x")
    Settings.load(environment)
    monkeypatch.setenv("BIRDFUSE_SERVING_ADRESS", "serving:8500")
    with pytest.raises(DataError, match="did you mean BIRDFUSE_SERVING_ADDRESS"):
        Settings.load(environment)


def test_celery_checks_the_certificate_of_redis(environment):
    settings = Settings.load(environment | {"BIRDFUSE_REDIS_URL": f"rediss://{HOST}:1/0"})
    assert create_celery(settings).connection_for_write().ssl == {"ssl_cert_reqs": ssl.CERT_REQUIRED}


def test_a_prefix_reaches_only_the_source_buckets(client, backend, hands):
    (other := Store(backend.settings, "not-configured")).create()
    other.put("a.wav", b"x")
    for prefix, cause in {
        f"s3://{backend.store.bucket}/models": "not one that this service reads",
        "s3://not-configured": "not one that this service reads",
        f"../{backend.store.bucket}/models": "relative path",
        "/some/folder": "relative path",
        "file:///some/folder": "neither a prefix",
        "nowhere": "nothing under",
    }.items():
        with pytest.raises(ServiceError, match=cause):
            client.submit_prefix(prefix)
    assert list(client.jobs()) == []


def test_an_upload_cannot_leave_its_job(client, backend, open_job):
    before = list(backend.store.list(""))
    for name in ("%2E%2E/options", "a/%2E%2E/%2E%2E/b", "%2Fa", "a//b", "..%5Ca", "a%00", "a/", "a" * 256, "a/" * 500):
        with pytest.raises(ServiceError, match=r"relative path|a name may have"):
            client.request("PUT", f"/jobs/{open_job}/uploads/{name}", content=b"x")
    assert list(backend.store.list("")) == before


@given(st.text("a./\\ \0é", max_size=8))
def test_an_accepted_name_stays_below_a_folder(name):
    try:
        check_file_name(name)
    except DataError:
        return
    assert os.path.normpath(f"/folder/{name}") == f"/folder/{name}"
    assert ntpath.normpath(f"/folder/{name}").startswith("\\folder")


def test_sizes_are_limited(client, open_job):
    with pytest.raises(TooLargeError, match="1000 bytes"):
        client.request("PUT", f"/jobs/{open_job}/uploads/a.wav", content=bytes(1001))
    with pytest.raises(TooLargeError):
        client.request("POST", "/jobs", content=bytes(MAX_JSON_BYTES + 1))
    with pytest.raises(ServiceError, match="Content-Length"):
        client.request("POST", "/jobs", content=iter([b"{}"]))


def test_a_file_too_large_to_upload_fails_alone(client, hands, tmp_path):
    soundfile.write(tmp_path / "large.wav", np.zeros(8000), 8000)
    soundfile.write(tmp_path / "small.wav", np.zeros(400), 8000)
    job = client.submit(tmp_path)
    hands.drain()
    assert [(row.status, row.message) for row in client.files(job.id)] == [
        ("failed", "the upload is larger than the limit of 1000 bytes"),
        ("ok", ""),
    ]


def test_an_upload_that_breaks_off_leaves_no_file(client, api_url, open_job):
    route = f"/jobs/{open_job}/uploads"
    with socket.create_connection((HOST, httpx.URL(api_url).port)) as connection:
        head = (
            f"PUT /v1{route}/cut.wav HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {TOKEN}\r\nContent-Length: 9\r\n\r\n"
        )
        connection.sendall(head.encode() + b"half")
        client.request("PUT", f"{route}/whole.wav", content=b"whole")
    client.request("PUT", f"{route}/whole.wav", content=b"whole")
    assert client.request("GET", route).json()["items"] == [{"name": "whole.wav", "size": 5}]


def test_requests_out_of_turn_are_explained(client, open_job, tmp_path):
    with pytest.raises(ConflictError, match="never been started"):
        client.retry(open_job)
    with pytest.raises(ConflictError, match="ask again"):
        list(client.files(open_job))
    client.request("POST", f"/jobs/{open_job}/start")
    with pytest.raises(ConflictError, match="takes no uploads"):
        client.request("PUT", f"/jobs/{open_job}/uploads/late.wav", content=b"x")
    with pytest.raises(NotFoundError, match="no job"):
        client.status("0" * 18)
    with pytest.raises(NotFoundError, match="no model named other"):
        client.request("POST", "/jobs", json={"model": "other"})


@pytest.mark.parametrize(
    "body",
    [
        b"{",
        b'{"prefixes": "a"}',
        b'{"prefix": "\\ud800"}',
        b'{"options": {"min_confidence": NaN}}',
        b'{"options": {"species": ["Dodo"]}}',
        b"[" * 100_000,
    ],
    ids=lambda body: body[:30].decode(),
)
def test_a_bad_request_is_a_client_error_in_words(api_url, hands, body):
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
    reply = httpx.post(f"{api_url}/v1/jobs", content=body, headers=headers, timeout=60)
    assert reply.status_code in (400, 422)
    assert isinstance(reply.json()["detail"], str)


def test_the_client_writes_no_result_outside_its_folder(client, monkeypatch, tmp_path):
    monkeypatch.setattr(client, "_pages", lambda *_: [StoredFile(name="../../../escaped", size=1)])
    with pytest.raises(DataError, match="relative path"):
        client.download_results("0" * 18, tmp_path / "out")


def test_a_wrong_address_fails_at_once():
    with pytest.raises(OutageError, match="not answering"):
        Client(f"http://{HOST}:{free_ports(1)[0]}", TOKEN).status("0" * 18)
