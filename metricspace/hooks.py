"""The three hooks. Each returns a mapping from a name to a class, or to "module:Class" to import on use."""

from collections.abc import Mapping

import pluggy

GROUP = "metricspace"

hookspec = pluggy.HookspecMarker(GROUP)
hookimpl = pluggy.HookimplMarker(GROUP)


@hookspec
def metricspace_metrics() -> Mapping[str, type | str]:
    """Name this plugin's subclasses of `Metric`."""
    raise NotImplementedError


@hookspec
def metricspace_datasets() -> Mapping[str, type | str]:
    """Name this plugin's subclasses of `Dataset`."""
    raise NotImplementedError


@hookspec
def metricspace_algorithms() -> Mapping[str, type | str]:
    """Name this plugin's subclasses of `Algorithm`."""
    raise NotImplementedError
