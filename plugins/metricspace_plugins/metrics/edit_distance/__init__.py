"""Levenshtein's distance between strings, or between sequences of tokens."""

from functools import partial
from typing import Any, ClassVar

import numpy as np

import metricspace as ms
from metricspace import compiled
from metricspace_plugins.metrics.edit_distance import deletions, pairs, scan, signatures, tiles
from metricspace_plugins.metrics.sequences import alphabet_of, as_sequences


class EditDistance(ms.Metric):
    """The fewest insertions, deletions and substitutions between two strings, or sequences of tokens."""

    reads: ClassVar[str] = "text"
    tolerance: ClassVar[float] = 0.0

    def prepare(self, points: Any) -> list[Any]:
        return as_sequences(points)

    def distance(self, a: Any, b: Any) -> int:
        import Levenshtein  # under the GPL, so nothing else imports it

        if type(a) is not str or type(b) is not str:
            # Levenshtein compares tokens by their hashes, which can collide.
            codes: dict[Any, int] = {}
            a, b = ([codes.setdefault(token, len(codes)) for token in each] for each in as_sequences([a, b]))
        return Levenshtein.distance(a, b)

    def kernel(self, points: list[Any]) -> ms.Kernel:
        alphabet = alphabet_of(points)
        return ms.Kernel(pairs.evaluate, alphabet.points, tolerance=0.0, pack=alphabet.encode)

    def scan(self, points: list[Any]) -> ms.Scan:
        alphabet = alphabet_of(points)
        letters = min(alphabet.size, tiles.MOST_LETTERS)
        text = _folded(alphabet.points, alphabet.size)
        features = signatures.choose_features(text, letters)

        def arrange(strings: list[Any]) -> ms.Tiles:
            coded = text if strings is points else _folded(alphabet.encode(strings), alphabet.size)
            return tiles.arrange(coded, features)

        exact = letters == alphabet.size and int(np.diff(text.offsets).max()) <= tiles.MASKED
        return ms.Scan(scan.scan, arrange, int(exact), exact, partial(deletions.keys, alphabet.points))


def _folded(text: compiled.Ragged, letters: int) -> compiled.Ragged:
    """The text with rare letters merged, if there are too many. Merging can only shorten a distance."""
    if letters <= tiles.MOST_LETTERS:
        return text
    half = tiles.MOST_LETTERS // 2
    codes = np.where(text.values < half, text.values, half + text.values % half)
    return text._replace(values=codes.astype(np.uint8))
