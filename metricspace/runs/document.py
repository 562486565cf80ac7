"""Reads YAML as plain data, within limits that keep a small file from taking much time or memory."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError

from metricspace.errors import ConfigError, TooLargeError

MAX_BYTES = 2**20
MAX_VALUES = 50_000
MAX_DEPTH = 32
MAX_EXPANDED = 2**21
"""The characters that a document may hold once its aliases are written out."""


class _Constructor(SafeConstructor):
    """No parameter is a date, so `output: 2030-01-31` is a name."""


_Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


def read_document(path: Path) -> dict[str, Any]:
    """The mapping that a YAML file holds."""
    try:
        with path.open("rb") as file:
            source = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    if len(source) > MAX_BYTES:
        raise TooLargeError(
            f"{path} is over the limit for a config, {MAX_BYTES:,} bytes; put large values in files"
        )
    document = parse(source, place=str(path))
    if not isinstance(document, dict):
        raise ConfigError(f"{path} is no config: it must be a mapping with the keys dataset and algorithm")
    return document


def parse(source: str | bytes, *, place: str) -> Any:
    """The value that some YAML stands for. Errors start with `place`."""
    loader = YAML(typ="safe", pure=True)
    loader.Constructor = _Constructor
    try:
        _require_modest(source, place)
        return loader.load(source)
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = ": ".join(filter(None, [error.context, error.problem]))
        hint = "; indent with spaces, not tabs" if "'\\t'" in problem else ""
        raise ConfigError(f"{place}{line}: {problem:.300}{hint}") from None
    except ReaderError as error:
        raise ConfigError(f"{place} is not plain UTF-8 text, at position {error.position}") from None
    except TooLargeError:
        raise
    except (YAMLError, ValueError, TypeError, KeyError, AssertionError) as error:
        raise ConfigError(f"{place} is not valid YAML: {error!s:.300}") from None


def _require_modest(source: str | bytes, place: str) -> None:
    """Measure the document from its events, before anything is built from them."""
    total = 0
    sizes: dict[str, float] = {}
    unclosed: list[tuple[str, int]] = []
    for count, event in enumerate(YAML(typ="safe", pure=True).parse(source)):
        size: Any = 0
        if isinstance(event, events.CollectionStartEvent):
            unclosed.append((event.anchor, total))
            size, sizes[event.anchor] = 1, float("inf")  # an alias inside its own anchor never ends
        elif isinstance(event, events.CollectionEndEvent):
            anchor, before = unclosed.pop()
            sizes[anchor] = total - before
        elif isinstance(event, events.ScalarEvent):
            size = sizes[event.anchor] = 1 + len(event.value)
        elif isinstance(event, events.AliasEvent):
            size = sizes.get(event.anchor, 0)
        total += size
        where = f"{place}, line {event.start_mark.line + 1}"
        if count > MAX_VALUES:
            raise TooLargeError(f"{where}: past the limit of {MAX_VALUES:,} values; put large ones in files")
        if len(unclosed) > MAX_DEPTH:
            raise TooLargeError(f"{where}: the nesting is past the limit of {MAX_DEPTH} levels")
        if total > MAX_EXPANDED:
            raise TooLargeError(f"{where}: the aliases expand past the limit of {MAX_EXPANDED:,} characters")
