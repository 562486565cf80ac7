"""The report of a run or a sweep: one self-contained page, made from its folder alone."""

import io
import json
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
from ruamel.yaml import YAML

from metricspace.atomic import StrPath, whole_file
from metricspace.display import charts
from metricspace.display.findings import findings
from metricspace.display.markup import element, facts, number, shorten, table
from metricspace.display.notebook import cost_facts
from metricspace.display.page import chart, image, page, section, side_by_side
from metricspace.errors import InputError
from metricspace.results.base import Result, counted
from metricspace.runs.storage import load, read_manifest
from metricspace.sweeps.folder import Sweep

_LONGEST_CONFIG = 20_000
_MOST_CELLS = 10_000
_PLOT_BYTES = 2_500_000
_PNG = b"\x89PNG\r\n\x1a\n"


def report(folder: StrPath, output: StrPath | None = None, *, overwrite: bool = False) -> Path:
    """Write the report of the run or sweep in `folder` as one HTML page, and return its path.

    By default that is report.html in the folder, which is written afresh. Another `output` must be new,
    unless `overwrite` is set.
    """
    folder = Path(folder).expanduser()
    path = folder / "report.html" if output is None else Path(output).expanduser()
    result = load(folder)
    try:
        text = _of_sweep(result, folder) if isinstance(result, Sweep) else _of_run(result, folder)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{folder} is damaged: {type(error).__name__}: {error}") from error
    if output is None and path.is_symlink():  # in a folder from someone else, it could lead anywhere
        raise InputError(f"{path} is a link; choose another output")
    with whole_file(path, overwrite=overwrite or output is None) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace")
    return path


def _of_run(result: Result, folder: Path) -> str:
    manifest = read_manifest(folder)
    about = cost_facts(result)
    if read := manifest.get("input", {}).get("read"):
        about = {"Input": shorten(read, 500)} | about
    if "peak_memory_bytes" in manifest:
        about["Peak memory"] = f"{number(manifest['peak_memory_bytes'] / 1e6)} MB"
    cost = [chart("The evaluations of each phase, and of brute force", charts.phases, result.cost)]
    if (log := folder / "log.jsonl").is_file():
        states = [json.loads(line) for line in log.read_bytes().splitlines()]
        counts = np.array([(0, 0), *((state["seconds"], state["evaluations"]) for state in states)], float)
        cost.append(chart("The evaluations over time", charts.over_time, *counts.T, result.cost.pairs))
    return page(
        folder.resolve().name,
        f"{type(result).__name__}: {result.headline()}",
        facts(about),
        section("Evaluations", side_by_side(*cost)),
        *findings(result),
        _config(manifest, ("config", "input", "started", "python", "packages")),
    )


def _of_sweep(sweep: Sweep, folder: Path) -> str:
    plots: list[Element | str] = []
    room = _PLOT_BYTES
    for name in sweep.plots:
        file = folder / Path(name).name
        room -= file.stat().st_size if file.is_file() else 0
        if room < 0:
            plots.append(f"The folder holds {counted(len(sweep.plots) - len(plots), 'more plot')}.")
            break
        if file.is_file() and not file.is_symlink() and (content := file.read_bytes()).startswith(_PNG):
            plots.append(image(content, "png", "Evaluations per element"))
    heads = [head for head in sweep.rows[0] if any(row[head] is not None for row in sweep.rows)]
    shown = sweep.rows[: _MOST_CELLS // len(heads)]
    rows = [[_brief(row[head]) for head in heads] for row in shown]
    failed = sum(bool(row["error"]) for row in sweep.rows)
    return page(
        folder.resolve().name,
        f"Sweep: {counted(len(sweep.rows), 'cell')}" + f", of which {failed:,} failed" * bool(failed),
        section("Evaluations per element", *plots or ["The folder holds no plot."]),
        section(
            "Cells",
            f"The first {len(shown):,}; table.csv has all." * (len(shown) < len(sweep.rows)),
            element("div", table(heads, rows), class_="wide"),
        ),
        _config(json.loads((folder / "sweep.json").read_bytes()), ("config", "metricspace")),
    )


def _brief(value: Any) -> Any:
    return "" if value is None else value if isinstance(value, int | float) else shorten(str(value), 120)


def _config(manifest: dict[str, Any], keys: tuple[str, ...]) -> Element:
    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.allow_unicode, writer.width, writer.representer.sort_base_mapping_type_on_output = True, 110, False
    writer.dump({key: _abridged(manifest[key]) for key in keys if key in manifest}, text)
    return section("Config", element("pre", text.getvalue()[:_LONGEST_CONFIG]))


def _abridged(value: Any) -> Any:
    """Without the bulk of a long list, such as a matrix."""
    if isinstance(value, dict):
        return {key: _abridged(item) for key, item in value.items()}
    if isinstance(value, list):
        return [*map(_abridged, value[:12]), *[f"and {len(value) - 12:,} more"] * (len(value) > 12)]
    return value
