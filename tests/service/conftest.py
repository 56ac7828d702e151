import socket
import threading

import pytest
import uvicorn

from birdfuse.local import identify
from birdfuse_services.api.app import create_app
from birdfuse_services.client import Client
from birdfuse_services.jobs.backend import Backend
from birdfuse_services.jobs.model_records import DEFAULT_MODEL
from birdfuse_services.jobs.registry import Registry
from birdfuse_services.jobs.servers import HOST
from birdfuse_services.jobs.settings import Settings
from birdfuse_services.jobs.store import Store
from tests.service.archive import SMALL_CUTS, put_folder, tables, write_archive
from tests.service.hands import Hands
from tests.service.stack import TOKEN, Servers, Stack


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    with Servers(tmp_path_factory.mktemp("servers")) as servers:
        yield servers


@pytest.fixture
def environment(servers):
    """`BIRDFUSE_*` variables for an empty Redis database and empty buckets."""
    return servers.environment(database=0)


@pytest.fixture
def backend(environment):
    return Backend.open(Settings.load(environment))


@pytest.fixture
def api_url(backend):
    """The API over `backend`, in a thread of this process, with no workers."""
    server = uvicorn.Server(uvicorn.Config(create_app(backend), log_config=None, timeout_graceful_shutdown=5))
    with socket.create_server((HOST, 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield f"http://{HOST}:{listener.getsockname()[1]}"
        server.should_exit = True
        thread.join()


@pytest.fixture
def client(api_url):
    with Client(api_url, TOKEN, patience_s=0) as client:
        yield client


@pytest.fixture
def stack(environment, tmp_path):
    """Nothing runs until the test calls `stack.start` or `stack.start_all`."""
    with Stack(environment, tmp_path) as stack:
        yield stack


@pytest.fixture(scope="session")
def archive(tmp_path_factory):
    return write_archive(tmp_path_factory.mktemp("archive"))


@pytest.fixture(scope="session")
def identified(archive, synthetic_model, tmp_path_factory):
    """The tables that `identify` makes of the archive."""
    out = tmp_path_factory.mktemp("identified")
    identify([archive], out, model=synthetic_model, workers=1)
    assert tables(out)["detections.csv"].count("\n") > 20
    return tables(out)


@pytest.fixture
def hands(backend, synthetic_model, monkeypatch):
    """Workers with small shards. The synthetic model is the default one."""
    for target, value in SMALL_CUTS.items():
        monkeypatch.setattr(target, value)
    Registry(backend.store).publish(DEFAULT_MODEL, synthetic_model)
    return Hands(backend)


@pytest.fixture
def sources(backend, archive):
    """The source bucket, with the archive under `field/`."""
    store = Store(backend.settings, backend.settings.source_buckets[0])
    put_folder(store, "field", archive)
    return store
