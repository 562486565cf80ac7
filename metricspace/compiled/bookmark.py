"""How a scan that works through its left tile point by point pauses, and counts what it has screened."""

from metricspace.compiled.decorators import inline
from metricspace.compiled.foreign import Meeting


@inline
def bookmark(meeting: Meeting, done: int, left_size: int, right_size: int) -> None:
    """End a call that began at the left point `meeting.counts[3]`, and has screened all before `done`."""
    before = meeting.counts[3]
    repeats = (done - before) * (before + 1 + done) // 2 if meeting.same else 0
    meeting.counts[2] = (done - before) * right_size - repeats
    meeting.counts[3] = done if done < left_size else 0
