import pytest

from metricspace.runs.config import plan
from metricspace.runs.runner import read


@pytest.fixture(name="read")
def read_fixture(tmp_path):
    """read(contents, name, metric=..., **parameters) gives the data in such a file, as a run reads it."""

    def write_and_read(contents, file="points.csv", *, metric=None, **parameters):
        path = tmp_path / file
        if contents is not None:
            path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        config = {"dataset": {"path": path, **parameters}, "metric": metric, "algorithm": "brute_force"}
        return read(plan(config))[0]

    return write_and_read
