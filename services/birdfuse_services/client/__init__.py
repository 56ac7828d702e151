"""The Python client of the API. It works in the base install."""

from birdfuse_services.client.jobs import JobCalls
from birdfuse_services.client.models import ModelCalls


class Client(JobCalls, ModelCalls):
    """`Client(url, token)`, or `Client()` to read `BIRDFUSE_URL` and `BIRDFUSE_TOKEN`."""
