"""`python -m metricspace` is the `metricspace` command."""

from metricspace.cli import program

if __name__ == "__main__":
    raise SystemExit(program())
