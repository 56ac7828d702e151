"""Puts the API together."""

from importlib.metadata import version

from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from redis import RedisError
from starlette.requests import ClientDisconnect

from birdfuse.errors import BirdfuseError, DataError
from birdfuse_services.api import health
from birdfuse_services.api.guard import Guard
from birdfuse_services.jobs.backend import Backend
from birdfuse_services.jobs.errors import ServiceError

ROUTERS: list[APIRouter] = []


def create_app(backend: Backend) -> FastAPI:
    tokens = [token.get_secret_value() for token in backend.settings.api_tokens]
    if not tokens:
        raise DataError("BIRDFUSE_API_TOKENS is not set, and the API does not run without a token")
    app = FastAPI(title="birdfuse", version=version("birdfuse"), redoc_url=None, swagger_ui_oauth2_redirect_url=None)
    app.state.backend = backend
    app.add_middleware(Guard, tokens=tokens)
    app.include_router(health.router)
    for router in ROUTERS:
        # Guard checks the token; this tells OpenAPI of it.
        app.include_router(router, prefix="/v1", dependencies=[Depends(HTTPBearer(auto_error=False))])
    for kind in (BirdfuseError, RedisError, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, _explain)
    return app


async def _explain(_: Request, error: Exception) -> JSONResponse:
    status, detail = error.status if isinstance(error, ServiceError) else 422, str(error)
    if isinstance(error, RedisError):
        status, detail = 503, "Redis cannot be reached"
    elif isinstance(error, RequestValidationError):
        detail = "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:10])
    return JSONResponse({"detail": detail.encode(errors="backslashreplace").decode()}, status)
