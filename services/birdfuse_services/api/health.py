"""Probes. They need no token."""

from fastapi import APIRouter

from birdfuse_services.api.dependencies import BackendDep

router = APIRouter(tags=["health"])


@router.get("/healthz")
async def live() -> dict[str, str]:
    """The process answers."""
    return {"status": "ok"}


@router.get("/readyz")
def ready(backend: BackendDep) -> dict[str, str]:
    """Redis and the object store answer too; 503 otherwise."""
    backend.redis.ping()
    backend.store.create()
    return {"status": "ok"}
