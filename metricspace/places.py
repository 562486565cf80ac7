"""Finds latitude and longitude by the names of columns. Swapped, they give plausible wrong distances."""

import re
from collections.abc import Sequence
from typing import Any

from metricspace.errors import InputError

_NAMES = (
    re.compile(r"(?i)(.*[_ .]|decimal)?lat(itude)?([_ ].*)?"),
    re.compile(r"(?i)(.*[_ .]|decimal)?(lon|lng|long|longitude)([_ ].*)?"),
)


def place_columns(names: Sequence[Any]) -> tuple[int, int] | None:
    """The positions of the one name that means latitude and the one that means longitude."""
    north, east = ([at for at, name in enumerate(names) if kind.fullmatch(str(name))] for kind in _NAMES)
    return (north[0], east[0]) if len(north) == len(east) == 1 else None


def require_latitude_first(names: Sequence[Any]) -> None:
    if len(names) == 2 and place_columns(names) == (1, 0):
        raise InputError(
            f"the metric takes latitude and then longitude, but the columns are {names[0]}, {names[1]}; "
            "select them in the other order"
        )
