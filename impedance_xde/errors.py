"""How bad input is reported."""

from dataclasses import dataclass


class InputError(ValueError):
    """The case, one of its files or the output directory cannot be used. The message gives the cause."""


@dataclass(frozen=True)
class Rejection:
    """The outcome of a request that cannot be met, for a caller that may have an alternative."""

    reason: str


def require[Value](outcome: Value | Rejection) -> Value:
    """Return `outcome`, or raise `InputError` if it is a `Rejection`."""
    if isinstance(outcome, Rejection):
        raise InputError(outcome.reason)
    return outcome
