"""The JSON Schema of a config, made from the models of the installed plugins."""

import contextlib
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from metricspace.errors import PluginError
from metricspace.options import Options
from metricspace.registry import Registry
from metricspace.runs.config import Config, option_keys


class _Generator(GenerateJsonSchema):
    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> dict[str, Any]:
        """A parameter that JSON Schema cannot describe, such as an array, may be anything."""
        return {}


def config_schema(registry: Registry) -> dict[str, Any]:
    """What an editor needs to check and complete a YAML file."""
    plugins = {}
    for kind, offers in registry.offers.items():
        for name in offers:
            with contextlib.suppress(PluginError):
                plugins[kind, name] = registry.find(kind, name)
    models: dict[Any, None] = dict.fromkeys([Config, Options, *plugins.values()])
    references, whole = models_json_schema(
        [(model, "validation") for model in models], schema_generator=_Generator
    )

    def schema_of(model: Any) -> Any:
        return whole["$defs"][references[model, "validation"]["$ref"].rpartition("/")[2]]

    top = schema_of(Config)
    keys = top["properties"] | {key: schema_of(Options)["properties"][key] for key in option_keys()}
    for kind in registry.offers:
        named = {name: schema_of(model) for (owner, name), model in plugins.items() if owner == kind}
        # Editors complete from `if` and `then`, where `oneOf` would report every plugin's errors at once.
        mapping = {
            "type": "object",
            "properties": {"name": {"enum": list(named)}},
            "anyOf": [{"required": [key]} for key in (["name", "path"] if kind == "dataset" else ["name"])],
            "allOf": [
                {
                    "if": {"properties": {"name": {"const": name}}, "required": ["name"]},
                    "then": schema | {"properties": {"name": True, **schema["properties"]}},
                }
                for name, schema in named.items()
            ],
        }
        files = [{"type": "string", "pattern": r"\.\w+$"}] if kind == "dataset" else []
        keys[kind] = {
            "description": keys[kind]["description"],
            "anyOf": [{"enum": list(named)}, *files, mapping],
        }
    return {"$schema": _Generator.schema_dialect, **top, "properties": keys, "$defs": whole["$defs"]}
