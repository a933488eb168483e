"""The ways a download stops short."""

from hometown.core.errors import HometownError


class CollectError(HometownError):
    """The download stopped before its end. What it bought is saved, and the same call resumes it."""


class BadRequestError(CollectError):
    """The service refused a request's parameters, as it does an expired paging token."""
