"""The built-in datasets, each imported on first use."""

import metricspace as ms

_CLASSES: dict[str, str] = {}


@ms.hookimpl
def metricspace_datasets() -> dict[str, str]:
    return {name: f"{__name__}.{target}" for name, target in _CLASSES.items()}
