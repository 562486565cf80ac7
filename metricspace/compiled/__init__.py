"""The toolkit for compiled metrics and algorithms. Importing it loads numba."""

from metricspace.compiled import simd
from metricspace.compiled.bookmark import bookmark
from metricspace.compiled.calls import contents
from metricspace.compiled.collector import (
    Collector,
    admits,
    bound_for,
    collect,
    insert,
    offer,
    offer_sorted,
    radius_of,
    rival_of,
    settle,
)
from metricspace.compiled.decorators import allocating, inline, jit
from metricspace.compiled.foreign import Batch, Foreign, Meeting, Table, batch, distance, reach, scan
from metricspace.compiled.meter import (
    Meter,
    advance,
    evaluate,
    evaluate_one,
    lower_bound,
    reach_of,
    refute,
    run_scan,
    screen,
    slack,
)
from metricspace.compiled.rows import Ragged, row
from metricspace.memory import aligned

__all__ = [
    "Batch",
    "Collector",
    "Foreign",
    "Meeting",
    "Meter",
    "Ragged",
    "Table",
    "admits",
    "advance",
    "aligned",
    "allocating",
    "batch",
    "bookmark",
    "bound_for",
    "collect",
    "contents",
    "distance",
    "evaluate",
    "evaluate_one",
    "inline",
    "insert",
    "jit",
    "lower_bound",
    "offer",
    "offer_sorted",
    "radius_of",
    "reach",
    "reach_of",
    "refute",
    "rival_of",
    "row",
    "run_scan",
    "scan",
    "screen",
    "settle",
    "simd",
    "slack",
]
