"""Runs the API."""

import uvicorn

from birdfuse.memory import keep_freed_memory
from birdfuse_services.api.app import create_app
from birdfuse_services.jobs.backend import Backend
from birdfuse_services.jobs.logs import start_logging
from birdfuse_services.jobs.monitor import start_monitor

SHUTDOWN_GRACE_S = 20
# Longer than a client's or a load balancer's, so that they close an idle connection and never find it closed.
KEEP_ALIVE_S = 75


def serve(backend: Backend, host: str, port: int) -> None:
    app = create_app(backend)
    start_logging("api", backend.settings.log_level)
    keep_freed_memory()
    start_monitor(backend.settings)
    uvicorn.run(
        app,
        host=host,
        port=port,
        log_config=None,
        access_log=backend.settings.log_level == "DEBUG",
        ws="none",
        timeout_keep_alive=KEEP_ALIVE_S,
        timeout_graceful_shutdown=SHUTDOWN_GRACE_S,
    )
