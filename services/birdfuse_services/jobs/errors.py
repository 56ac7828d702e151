"""The service's own faults. The API answers with each one's status, and the client raises it again."""

from birdfuse.errors import BirdfuseError


class ServiceError(BirdfuseError):
    status = 400


class NotFoundError(ServiceError):
    status = 404


class ConflictError(ServiceError):
    """The request does not fit the present state."""

    status = 409


class TooLargeError(ServiceError):
    status = 413


class OutageError(ServiceError):
    """Something that the service needs is away. The work is tried again, and no file is blamed."""

    status = 503
