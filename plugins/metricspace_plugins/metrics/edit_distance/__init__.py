"""Levenshtein's distance between strings, or between sequences of tokens."""

from typing import Any, ClassVar

import metricspace as ms
from metricspace_plugins.metrics.edit_distance import pairs
from metricspace_plugins.metrics.sequences import Alphabet, as_sequences


class EditDistance(ms.Metric):
    """The fewest insertions, deletions and substitutions between two strings, or sequences of tokens."""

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
        alphabet = Alphabet(points)
        return ms.Kernel(pairs.evaluate, alphabet.points, tolerance=0.0, pack=alphabet.encode)
