"""Runs the benchmarks and prints a Markdown table."""

import argparse
import functools
import importlib
import json
import sys
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from tests.benchmarks.chart import draw
from tests.benchmarks.harness import CORES, compete

TOPICS = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))


@functools.cache
def float32_peak():
    """Multiply-adds a second on all cores, with nothing else to do."""
    from concurrent.futures import ThreadPoolExecutor

    from tests.benchmarks.peak import MULTIPLY_ADDS, spin

    spin(1)
    best = 0.0
    with threadpool_limits(1), ThreadPoolExecutor(CORES) as pool:
        for _ in range(3):
            start = time.perf_counter()
            list(pool.map(spin, [20_000_000] * CORES))
            best = max(best, CORES * 20_000_000 * MULTIPLY_ADDS / (time.perf_counter() - start))
    return best


def line(row):
    def times(ratio):
        return f"{float(f'{ratio:.3g}'):,g}×" if ratio else ""

    def seconds(value):
        return f"{np.format_float_positional(value, 3, fractional=False, trim='-')} s"

    notes = [] if row["agree"] else ["ANSWERS DIFFER"]
    if row["dense"]:
        notes.append(f"{row['dense'] / row['seconds'] / float32_peak():.0%} of peak")
    ours = f"{seconds(row['seconds'])}, {row['megabytes']:,.0f} MB"
    peer = f"{row['peer']} {seconds(row['peers'][row['peer']])}, {row['peer_megabytes']:,.0f} MB"
    ratios = f"**{times(row['ratio'])}**", *(times(row[key]) for key in ("avx2_ratio", "must", "goal"))
    cells = row["work"], ours, peer, *ratios
    return f"| {' | '.join(cells)} | {', '.join(notes)} |"


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("topics", nargs="*", default=TOPICS, help=f"any of {', '.join(TOPICS)}")
    parser.add_argument("--data", type=Path, required=True, help="the folder of real data")
    parser.add_argument("--only", default="", help="run only the races whose name contains this")
    parser.add_argument("--avx2", action="store_true", help="also time our code compiled for AVX2 alone")
    parser.add_argument("--json", type=Path, help="append each row to this file")
    parser.add_argument("--chart", type=Path, help="draw the rows of the --json file into this picture")
    options = parser.parse_args()
    agree = True
    for topic in options.topics:
        module = importlib.import_module(f"tests.benchmarks.bench_{topic}")
        races = [race for race in getattr(module, "RACES", ()) if options.only in race.name]
        print(f"\n### {topic}\n")
        if races:
            print("| Work | metricspace | Fastest peer | Ratio | AVX2 | Must | Goal | Note |\n|" + "---|" * 8)
        for race in races:
            row = compete(module.__name__, race, options.data, avx2=options.avx2)
            agree &= row["agree"]
            print(line(row), flush=True)
            if options.json:
                with options.json.open("a") as file:
                    print(json.dumps(row | {"topic": topic}), file=file)
        if hasattr(module, "main") and not options.only:
            module.main(options.data)
    if options.chart:
        draw(list(map(json.loads, options.json.read_text().splitlines())), options.chart)
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())
