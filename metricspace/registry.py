"""Finds plugins by entry point, and turns a name, a mapping or an instance into a validated instance."""

import functools
import logging
import pkgutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, Literal

import pluggy

from metricspace import hooks
from metricspace.errors import ConfigError, PluginError, suggest
from metricspace.plugin import Plugin

Kind = Literal["metric", "dataset", "algorithm"]

_BASES: dict[Kind, str] = {
    "metric": "metricspace.metrics:Metric",
    "dataset": "metricspace.dataset:Dataset",
    "algorithm": "metricspace.algorithm:Algorithm",
}

_log = logging.getLogger("metricspace")


@dataclass(frozen=True)
class Offer:
    """One name that one provider offers."""

    provider: str
    target: type | str


class Registry:
    """The installed plugins, and any `plugins` given: objects or modules with hook implementations."""

    def __init__(self, *plugins: object) -> None:
        self.offers: dict[Kind, dict[str, list[Offer]]] = {kind: {} for kind in _BASES}
        self.broken: dict[str, str] = {}
        """For each installed plugin that failed to load, why."""
        # One by one: pluggy's own loader stops at the first broken plugin.
        for entry in entry_points(group=hooks.GROUP):
            provider = f"{entry.dist.name if entry.dist else entry.name} ({entry.value})"
            try:
                self.register(entry.load(), provider=provider)
            except (Exception, SystemExit) as error:
                self.broken[provider] = f"{type(error).__name__}: {error}"
                _log.info("the plugin %s is broken: %s", provider, self.broken[provider])
        for plugin in plugins:
            self.register(plugin)

    def register(self, plugin: object, *, provider: str | None = None) -> None:
        """Add a plugin to this registry alone."""
        provider = provider or getattr(plugin, "__name__", type(plugin).__name__)
        manager = pluggy.PluginManager(hooks.GROUP)
        manager.add_hookspecs(hooks)
        try:
            manager.register(plugin, name=provider)
            found = list(_offered(manager, plugin))
        except (pluggy.PluginValidationError, PluginError) as error:
            raise PluginError(f"the plugin {provider} is broken: {error}") from error
        for kind, name, target in found:
            self.offers[kind].setdefault(name, []).append(Offer(str(provider), target))

    def find(self, kind: Kind, name: str) -> Any:
        """The class behind a name."""
        offers = self.offers[kind].get(name)
        if not offers:
            broken = "".join(f" (the plugin {who} is broken: {why})" for who, why in self.broken.items())
            raise ConfigError(f"unknown {kind} {name!r}; {suggest(name, self.offers[kind])}{broken}")
        if len(offers) > 1:
            providers = " and ".join(offer.provider for offer in offers)
            raise PluginError(f"the {kind} {name!r} is provided by both {providers}; uninstall one")
        target, culprit = offers[0].target, f"the {kind} {name!r} of {offers[0].provider}"
        try:
            found = pkgutil.resolve_name(target) if isinstance(target, str) else target
        except Exception as error:
            raise PluginError(f"{culprit} cannot be loaded: {type(error).__name__}: {error}") from error
        if not (isinstance(found, type) and issubclass(found, _base(kind))):
            raise PluginError(f"{culprit} is not a subclass of metricspace.{kind.title()}")
        if missing := getattr(found, "__abstractmethods__", ()):
            raise PluginError(f"{culprit} does not define {', '.join(sorted(missing))}")
        return found

    def create(self, kind: Kind, spec: Any, /, *, folder: Path | None = None, **given: Any) -> Any:
        """An instance from a name, a mapping with `name` and parameters, a class or an instance.

        `given` holds further parameters, where None stands for not given. Paths start at `folder`.
        """
        given = {key: value for key, value in given.items() if value is not None}
        if isinstance(spec, _base(kind)):
            if not given:
                return spec
            model, name = type(spec), spec.label()
            parameters = {key: getattr(spec, key) for key in spec.model_fields_set}
        elif isinstance(spec, type) and issubclass(spec, Plugin) and issubclass(spec, _base(kind)):
            model, name, parameters = spec, spec.label(), {}
        elif kind == "metric" and callable(spec):
            return pkgutil.resolve_name("metricspace.functions:Function")(function=spec)
        else:
            parameters = dict(spec) if isinstance(spec, Mapping) else {"name": spec}
            name = parameters.pop("name", None)
            if not isinstance(name, str):
                raise ConfigError(f"{kind}: give a name, or a mapping with the key 'name', not {spec!r:.80}")
            model = self.find(kind, name)
        for key in given.keys() & parameters.keys():
            if given[key] != parameters[key]:
                raise ConfigError(f"{kind} {name}: {key} is given as both {parameters[key]} and {given[key]}")
        return model.create(parameters | given, place=f"{kind} {name}", folder=folder)


def _offered(manager: pluggy.PluginManager, plugin: object) -> Iterator[tuple[Kind, str, Any]]:
    """What a plugin's hooks return. pluggy would pass over a hook that is misspelt or not marked."""
    kinds = {f"metricspace_{kind}s": kind for kind in _BASES}
    answers: dict[str, Any] = {}
    for hook in manager.get_hookcallers(plugin) or ():
        if hook.name not in kinds:
            raise PluginError(f"unknown hook {hook.name!r}; {suggest(hook.name, kinds)}")
        for names in hook():
            answers[hook.name] = names
    for name in kinds.keys() - answers.keys():
        if hasattr(plugin, name) and not getattr(manager.hook, name).get_hookimpls():
            raise PluginError(f"{name} lacks the decorator @metricspace.hookimpl")
    if not answers:
        raise PluginError(f"it offers nothing: none of {', '.join(kinds)} returns a mapping")
    for name, names in answers.items():
        if not isinstance(names, Mapping) or not all(isinstance(key, str) for key in names):
            raise PluginError(f"{name} must return a mapping from names to classes")
        yield from ((kinds[name], key, target) for key, target in names.items())


@functools.cache
def _base(kind: Kind) -> Any:
    return pkgutil.resolve_name(_BASES[kind])


@functools.cache
def installed() -> Registry:
    """The installed plugins, read once. Nothing is ever registered here."""
    return Registry()
