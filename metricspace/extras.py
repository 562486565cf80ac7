"""Optional packages, and the message for one that is missing."""

from collections.abc import Iterator
from contextlib import contextmanager

from metricspace.errors import MetricSpaceError


class MissingExtraError(MetricSpaceError, ImportError):
    """A feature needs a package that is not installed."""


@contextmanager
def needs_extra(extra: str, feature: str) -> Iterator[None]:
    """Turn a failed import inside the block into an error that gives the install command of `extra`."""
    try:
        yield
    except ModuleNotFoundError as error:
        missing = (error.name or "an optional package").partition(".")[0]
        raise MissingExtraError(
            f"{feature} needs {missing}, which is not installed; "
            f'run pip install ".[{extra}]" in a clone of metricspace',
            name=error.name,
        ) from error
