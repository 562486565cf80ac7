"""The bit-parallel recurrence of Myers (J. ACM 46, 1999), for one word or a vector of words.

The table of distances has a row for each letter of the pattern and a column for each letter of the text.
Neighbouring cells differ by at most 1, so a column is two sets of bits: where it rises, and where it falls.
"""

from typing import Any

from metricspace import compiled


@compiled.inline
def advance(rises: Any, falls: Any, matches: Any, grew: Any, shrank: Any) -> tuple[Any, Any, Any, Any]:
    """The next column of a block of rows, and the rows that grew and shrank on the way to it.

    `grew` and `shrank` are 0 or 1, and say the same of the row above the block.
    """
    matches = matches | shrank
    level = (((matches & rises) + rises) ^ rises) | matches | falls
    growing, shrinking = falls | ~(level | rises), level & rises
    above = growing + growing + grew
    return (shrinking + shrinking + shrank) | ~(level | above), level & above, growing, shrinking
