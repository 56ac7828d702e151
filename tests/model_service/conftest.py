from tests.service.conftest import api_url, backend, client, environment, servers, stack

__all__ = ["api_url", "backend", "client", "environment", "servers", "stack"]
