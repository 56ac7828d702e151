"""Prometheus metrics, and the port that serves them with a liveness probe."""

import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import CONTENT_TYPE_LATEST, Counter, Histogram, generate_latest

from birdfuse_services.jobs.settings import Settings

STAGE_SECONDS = Histogram(
    "birdfuse_stage_seconds", "Time per task.", ["stage"], buckets=(0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000)
)
STAGE_CPU = Counter("birdfuse_stage_cpu_seconds", "The worker's CPU time in tasks.", ["stage"])
STORE_BYTES = Counter("birdfuse_store_bytes", "Object bytes that tasks moved.", ["stage", "direction"])
STORE_REQUESTS = Counter("birdfuse_store_requests", "Single-object requests that tasks made.", ["stage"])
AUDIO_SECONDS = Counter("birdfuse_audio_seconds", "Audio scored.")
FILES = Counter("birdfuse_files", "Files gathered into results.", ["status"])
RETRIES = Counter("birdfuse_retries", "Tasks sent again.", ["queue", "cause"])
FAILURES = Counter("birdfuse_failures", "Spans and jobs given up.", ["what"])
# A series that starts at zero lets `increase` see its first event.
for _what in ("span", "job"):
    FAILURES.labels(_what)
for _status in ("ok", "partial", "failed"):
    FILES.labels(_status)


class Pulse:
    """Live while `beat` is called at least once in each `patience_s`."""

    def __init__(self, patience_s: float) -> None:
        self._patience_s = patience_s
        self.beat()

    def beat(self) -> None:
        self._deadline = time.monotonic() + self._patience_s

    def __bool__(self) -> bool:
        return time.monotonic() < self._deadline


def start_monitor(settings: Settings, pulse: Pulse | bool = True) -> None:
    """Serve `/metrics` and `/healthz` in the background, if a port is set."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = generate_latest() if self.path == "/metrics" else b""
            self.send_response({"/metrics": 200, "/healthz": 200 if pulse else 503}.get(self.path, 404))
            self.send_header("Content-Type", CONTENT_TYPE_LATEST)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    if settings.monitor_port:
        server = ThreadingHTTPServer((settings.monitor_host, settings.monitor_port), Handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
