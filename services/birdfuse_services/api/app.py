"""Puts the API together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

import anyio.to_thread
from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from redis import RedisError
from starlette.requests import ClientDisconnect

from birdfuse.errors import BirdfuseError, DataError
from birdfuse_services.api import files, health, jobs, models, training
from birdfuse_services.api.guard import Guard
from birdfuse_services.jobs.backend import Backend
from birdfuse_services.jobs.errors import ServiceError
from birdfuse_services.jobs.ledger import Ledger

ROUTERS = (jobs.router, files.router, models.router, training.router)
# An upload holds a thread for as long as it lasts.
THREADS = 256


def create_app(backend: Backend) -> FastAPI:
    tokens = [token.get_secret_value() for token in backend.settings.api_tokens]
    if not tokens:
        raise DataError("BIRDFUSE_API_TOKENS is not set, and the API does not run without a token")
    app = FastAPI(
        title="birdfuse",
        version=version("birdfuse"),
        lifespan=_lifespan,
        redoc_url=None,
        swagger_ui_oauth2_redirect_url=None,
    )
    app.state.backend, app.state.ledger = backend, Ledger(backend)
    app.add_middleware(Guard, tokens=tokens)
    app.include_router(health.router)
    for router in ROUTERS:
        # Guard checks the token; this tells OpenAPI of it.
        app.include_router(router, prefix="/v1", dependencies=[Depends(HTTPBearer(auto_error=False))])
    for kind in (BirdfuseError, RedisError, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, _explain)
    return app


@asynccontextmanager
async def _lifespan(_: FastAPI) -> AsyncIterator[None]:
    anyio.to_thread.current_default_thread_limiter().total_tokens = THREADS
    yield


async def _explain(_: Request, error: Exception) -> JSONResponse:
    status, detail = error.status if isinstance(error, ServiceError) else 422, str(error)
    if isinstance(error, RedisError):
        status, detail = 503, "Redis cannot be reached"
    elif isinstance(error, RequestValidationError):
        detail = "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:10])
    return JSONResponse({"detail": detail.encode(errors="backslashreplace").decode()}, status)
