"""Orders the pairs of blocks into rounds, in which no two threads share a row."""

from collections.abc import Iterator

import numpy as np

FEW_QUERIES = 4
"""So many are answered on the caller's thread, whatever the metric."""


def cut(size: int, parts: int) -> list[tuple[int, int]]:
    """At most `parts` near-equal ranges that cover 0 to `size`."""
    edges = np.linspace(0, size, min(parts, size) + 1).astype(int).tolist()
    return list(zip(edges, edges[1:], strict=False))  # noqa: RUF007


def rounds(blocks: int) -> Iterator[list[tuple[int, int]]]:
    """Each pair a ≤ b once. Blocks with near numbers tend to meet early, and first of all with themselves."""
    for difference in range(1 << (blocks - 1).bit_length()):
        if pairs := [(a, a ^ difference) for a in range(blocks) if a <= a ^ difference < blocks]:
            yield pairs
