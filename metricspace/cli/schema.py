"""`metricspace schema`."""

import json
from argparse import Namespace
from typing import Any


def add(commands: Any) -> None:
    parser = commands.add_parser(
        "schema",
        help="print the JSON Schema of a YAML file",
        description="Print the JSON Schema of a config, with the installed plugins, for editors.",
    )
    parser.set_defaults(command=command)


def command(given: Namespace) -> None:
    from metricspace.registry import installed
    from metricspace.runs.schema import config_schema

    print(json.dumps(config_schema(installed()), indent=2))
