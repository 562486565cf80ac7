"""What metrics, datasets and algorithms share: they are frozen models whose fields are their parameters."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError, ValidationInfo

from metricspace.errors import ConfigError, MetricSpaceError, suggest
from metricspace.lazy import cached_property

_PLAINLY = {
    "bool_type": "should be true or false",
    "tuple_type": "should be a list, as in [a, b]",
    "path_type": "should be a path; put it in quotes",
    "frozen_instance": "cannot be set: declare a parameter as a field of the class, and write no __init__",
}


def _no_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    folder = (info.context or {}).get("folder")
    return path.expanduser() if folder is None else folder / path.expanduser()


Count = Annotated[int, BeforeValidator(_no_boolean)]
"""An integer parameter. Unlike `int`, it refuses `true`."""

Number = Annotated[float, BeforeValidator(_no_boolean)]
"""A real parameter. Unlike `float`, it refuses `true`."""

ConfigPath = Annotated[Path, AfterValidator(_beside_config)]
"""A path parameter. In a YAML file it is relative to that file."""


class Plugin(BaseModel):
    """A frozen set of parameters. A field's docstring is its help."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        arbitrary_types_allowed=True,
        use_attribute_docstrings=True,
        defer_build=True,
        ignored_types=(cached_property,),
    )

    @classmethod
    def create(cls, parameters: Mapping[str, Any], *, place: str = "", folder: Path | None = None) -> Self:
        """Validate `parameters`, or raise one error that starts with `place`. Paths start at `folder`."""
        try:
            return cls.model_validate(parameters, context={"folder": folder})
        except ValidationError as error:
            problems = error.errors()
        # A misspelt key also shows as a missing one: the misspelling is the cause.
        problems = [p for p in problems if p["type"] == "extra_forbidden"] or problems
        cause = problems[0].get("ctx", {}).get("error")
        if isinstance(cause, MetricSpaceError):
            raise cause from None
        raise ConfigError(f"{place or cls.label()}: " + "; ".join(map(cls._explain, problems[:3])))

    @classmethod
    def label(cls) -> str:
        """The class's name as a config would spell it, for messages and results."""
        return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", cls.__name__).lower()

    @classmethod
    def _explain(cls, problem: Any) -> str:
        key = ".".join(map(str, problem["loc"]))
        if problem["type"] == "extra_forbidden":
            advice = "put a space after the colon" if ":" in key else suggest(key, cls.model_fields)
            return f"unknown key {key!r}; {advice}"
        if problem["type"] == "missing":
            return f"{key!r} is missing"
        message = (
            _PLAINLY.get(problem["type"], problem["msg"]).removeprefix("Value error, ").removeprefix("Input ")
        )
        if problem["type"] in ("int_type", "float_type") and isinstance(problem["input"], list):
            message += "; for a sweep, a config takes {each: [...]}"
        if not key:
            return str(message)
        plain = isinstance(problem["input"], str | int | float | None)
        return f"{key}={problem['input']!r:.60} {message}" if plain else f"{key} {message}"
