"""The Python client of the API. It works in the base install."""

from birdfuse_services.client.base import Connection


class Client(Connection):
    pass
