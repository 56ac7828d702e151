import socket
import threading

import pytest
import uvicorn

from birdfuse_services.api.app import create_app
from birdfuse_services.client import Client
from birdfuse_services.jobs.backend import Backend
from birdfuse_services.jobs.servers import HOST
from tests.service.stack import TOKEN, Servers, Stack, settings_from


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
    return Backend.open(settings_from(environment))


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
