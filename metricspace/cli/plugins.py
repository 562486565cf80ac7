"""`metricspace plugins`."""

from __future__ import annotations

import inspect
import json
import shutil
import textwrap
from argparse import Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from metricspace.errors import ConfigError, PluginError, suggest

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo

    from metricspace.registry import Kind, Registry


def add(commands: Any) -> None:
    parser = commands.add_parser(
        "plugins",
        help="list the metrics, datasets and algorithms",
        description="List each installed plugin with its provider, help and parameters.",
    )
    parser.add_argument(
        "name", nargs="?", metavar="NAME", help="one plugin, or metrics, datasets or algorithms"
    )
    parser.set_defaults(command=command)


def command(given: Namespace) -> None:
    from metricspace.registry import installed

    registry = installed()
    known = [name for kind, offers in registry.offers.items() for name in (f"{kind}s", *offers)]
    if given.name not in (None, *known):
        raise ConfigError(f"unknown plugin {given.name!r}; {suggest(given.name, known)}")
    for kind, offers in registry.offers.items():
        spellings: dict[object, list[str]] = {}
        for name, providers in offers.items():
            spellings.setdefault(tuple(providers), []).append(name)
        chosen = [names for names in spellings.values() if given.name in (None, f"{kind}s", *names)]
        if chosen:
            print(f"{kind.title()}s\n")
        for names in sorted(chosen):
            print(*_entry(registry, kind, names, in_full=given.name in names), "", sep="\n")
    for provider, cause in registry.broken.items():
        print(f"Broken: {provider}: {cause}")


def _entry(registry: Registry, kind: Kind, names: list[str], *, in_full: bool) -> Iterator[str]:
    providers = " and ".join(offer.provider.partition(" (")[0] for offer in registry.offers[kind][names[0]])
    yield f"  {', '.join(names)}  [{providers}]"
    try:
        model = registry.find(kind, names[0])
    except PluginError as error:
        yield _wrap(f"Broken: {error}")
        return
    paragraphs = inspect.cleandoc(model.__doc__ or "").split("\n\n")
    yield from map(_wrap, filter(None, paragraphs if in_full else paragraphs[:1]))
    if extensions := getattr(model, "extensions", ()):
        yield _wrap(f"Reads {' '.join(extensions)}")
    for key, field in model.model_fields.items():
        yield _wrap(f"{key}{_default(field)}  {field.description or ''}", indent=6, hanging=4)


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return " (required)"
    default = field.get_default(call_default_factory=True)
    return "" if default is None else f"={json.dumps(default, default=str)}"


def _wrap(text: str, indent: int = 4, hanging: int = 0) -> str:
    width = min(shutil.get_terminal_size((110, 24)).columns, 110)
    return textwrap.fill(text, width, initial_indent=" " * indent, subsequent_indent=" " * (indent + hanging))
