"""The scan of two tiles of strings. Each step sees only what the cheaper one before it let through.

1. A left group against each right group, by their boxes.
2. A left string against each right group's box.
3. A left string against each string of a group, by lengths and signatures.
4. The same, by the recurrence.
"""

from typing import Any, NamedTuple

import numpy as np

from metricspace import compiled
from metricspace.compiled import simd
from metricspace_plugins.metrics.edit_distance import lanes, signatures
from metricspace_plugins.metrics.edit_distance.lanes import NO_LIMIT, Jobs
from metricspace_plugins.metrics.edit_distance.signatures import LANES, Box
from metricspace_plugins.metrics.edit_distance.tiles import TILE, Strings

_NOBODY = 2**31 - 1
_LANE_NUMBERS = np.arange(LANES, dtype=np.int32)

_ENOUGH_VISITS = 96
_VISITS = _ENOUGH_VISITS + 2 * LANES
_VISIT_LANES = _VISITS * LANES

# Past either, the scan pauses: for smaller radii, and for Ctrl-C.
_ENOUGH_PAIRS = 768
_ENOUGH_CELLS = 2**22


class Wants(NamedTuple):
    """What the strings of a tile want, in integers that fit a vector, by their place in the tile."""

    tile: int
    first: int
    size: int
    limits: np.ndarray
    rivals: np.ndarray
    group_limits: np.ndarray


@compiled.inline
def _wants(strings: Strings, tile: int, radii: np.ndarray, rivals: np.ndarray, room: Any) -> Wants:
    first, size = strings.starts[tile], strings.starts[tile + 1] - strings.starts[tile]
    wants = Wants(tile, first, size, room[0], room[1], room[2])
    simd.store(wants.group_limits, 0, simd.splat(-1, np.int16, LANES))
    simd.store(wants.limits, (size - 1) // LANES * LANES, simd.splat(-1, np.int16, LANES))
    simd.store(wants.rivals, (size - 1) // LANES * LANES, simd.splat(-1, np.int32, LANES))
    for place in range(size):
        radius = simd.item(radii, first + place)
        whole = np.floor(min(max(radius, -1.0), NO_LIMIT - 0.5))
        rival = min(simd.item(rivals, first + place), _NOBODY)
        wants.limits[place] = np.int32(whole) + (radius >= NO_LIMIT)
        wants.rivals[place] = rival if whole == radius else _NOBODY
    for group in range((size + LANES - 1) // LANES):
        wants.group_limits[group] = simd.largest(simd.load(wants.limits, group * LANES, LANES))
    return wants


@compiled.inline
def _groups_in_reach(box: Box, limit: int, right: Strings, theirs: Wants) -> Any:
    """A mask of the groups of the right tile that may hold a partner."""
    limits = simd.maximum(simd.load(theirs.group_limits, 0, LANES), limit)
    real = simd.load(_LANE_NUMBERS, 0, LANES) * LANES < theirs.size
    return real & (signatures.bounds_to_groups(box, right.boxes, theirs.tile) <= limits)


@compiled.inline
def _plan(
    left: Strings,
    ours: Wants,
    right: Strings,
    theirs: Wants,
    same: int,
    place: int,
    enough: int,
    visits: np.ndarray,
) -> tuple[int, int]:
    """Steps 1 and 2, from `place` on, for strings of one length. Returns the next place and the count.

    A visit of a left string to a right group is `place * LANES + group`.
    """
    count, length, groups = 0, left.lengths[ours.first + place], simd.load(_LANE_NUMBERS, 0, LANES)
    while place < ours.size and count < enough:
        if place % LANES == 0:
            box = signatures.box_of_group(left.boxes, ours.tile, place // LANES)
            if not simd.bits(_groups_in_reach(box, ours.group_limits[place // LANES], right, theirs)):
                place += LANES
                continue
        if simd.item(left.lengths, ours.first + place) != length:
            break
        box = signatures.box_of_string(left.fields, ours.first + place)
        near = _groups_in_reach(box, simd.item(ours.limits, place), right, theirs)
        if same:
            near &= groups >= (place + 1) // LANES
        count += simd.store_selected(visits, count, groups + place * LANES, near)
        place += 1
    return place, count


@compiled.inline
def _screen(left: Strings, ours: Wants, right: Strings, theirs: Wants, visits: np.ndarray, count: int) -> int:
    """Step 3: keep the visits that may find a partner, and return their count."""
    kept = 0
    for start in range(0, count, LANES):
        # Neither a branch nor a store depends on a test, so the processor overlaps many.
        keep = 0
        for t in range(min(LANES, count - start)):
            place, group = divmod(simd.item(visits, start + t), LANES)
            box = signatures.box_of_string(left.fields, ours.first + place)
            limits = simd.maximum(
                simd.load(theirs.limits, group * LANES, LANES), simd.item(ours.limits, place)
            )
            near = signatures.bounds_to_strings(box, right.fields, theirs.first // LANES + group) <= limits
            keep |= (simd.bits(near) != 0) << t
        chosen = (simd.splat(keep, np.int32, LANES) >> simd.load(_LANE_NUMBERS, 0, LANES)) & 1 != 0
        kept += simd.store_selected(visits, kept, simd.load(visits, start, LANES), chosen)
    return kept


@compiled.inline
def _limits(left: Strings, ours: Wants, place: int, right: Strings, theirs: Wants, first: int) -> Any:
    """The most that either end wants, for each pair of a string with a group: one less if it loses a tie."""
    limit, limits = (
        simd.splat(simd.item(ours.limits, place), np.int16, LANES),
        simd.load(theirs.limits, first, LANES),
    )
    they_win = simd.load(right.order, theirs.first + first, LANES) < simd.item(ours.rivals, place)
    we_win = simd.item(left.order, ours.first + place) < simd.load(theirs.rivals, first, LANES)
    return simd.maximum(simd.where(they_win, limit, limit - 1), simd.where(we_win, limits, limits - 1))


@compiled.inline
def _assign(
    left: Strings, ours: Wants, right: Strings, theirs: Wants, same: int, visits: np.ndarray, jobs: Jobs
) -> tuple[int, int]:
    """Make jobs of the visits that the tie rule leaves. Returns their count, and that of their pairs."""
    count = evaluated = 0
    for visit in visits:
        place, group = divmod(visit, LANES)
        first, unmet, pairs = group * LANES, place + 1 if same else 0, LANES
        limits, group = _limits(left, ours, place, right, theirs, first), theirs.first // LANES + group
        if first < unmet or first + LANES > theirs.size:
            places = simd.load(_LANE_NUMBERS, 0, LANES) + first
            real = (places >= unmet) & (places < theirs.size)
            limits, pairs = simd.where(real, limits, -1), simd.popcount(simd.bits(real))
        box = signatures.box_of_string(left.fields, ours.first + place)
        needed = simd.bits(signatures.bounds_to_strings(box, right.fields, group) <= limits) != 0
        simd.store(jobs.limits, count * LANES, limits)
        jobs.positions[np.uint64(count)], jobs.groups[np.uint64(count)] = ours.first + place, group
        count, evaluated = count + needed, evaluated + needed * pairs
    return count, evaluated


@compiled.inline
def _measure(left: Strings, right: Strings, width: int, length: int, jobs: Jobs, count: int) -> None:
    masks, letters = right.masks, left.text.values
    for job in range(count):
        jobs.texts[job] = simd.item(left.text.offsets, simd.item(left.order, jobs.positions[job]))
    for spare in range(count, count + 3):
        jobs.texts[spare], jobs.groups[spare] = jobs.texts[0], jobs.groups[0]
    if width == 2:
        lanes.measure_narrow(masks.narrow, masks, letters, length, jobs, count)
    elif width == 4:
        lanes.measure_middle(masks.middle, masks, letters, length, jobs, count)
    elif width == 8:
        lanes.measure_wide(masks.wide, masks, letters, length, jobs, count)
    else:
        for job in range(count):
            lanes.measure_long(masks, right.lengths, letters[jobs.texts[job] :][:length], jobs, job)


@compiled.inline
def _report(jobs: Jobs, count: int, meeting: compiled.Meeting) -> None:
    reported = meeting.counts[0]
    for job in range(count):
        distances = simd.minimum(simd.load(jobs.distances, job * LANES, LANES), NO_LIMIT)
        wanted = simd.bits(simd.convert(distances, np.int16) <= simd.load(jobs.limits, job * LANES, LANES))
        while wanted:
            lane, at = simd.lowest_bit(wanted), np.uint64(reported)
            meeting.left_found[at] = simd.item(jobs.positions, job)
            meeting.right_found[at] = simd.item(jobs.groups, job) * LANES + lane
            meeting.distances[at] = simd.item(jobs.distances, job * LANES + lane)
            wanted, reported = wanted & (wanted - 1), reported + 1
    meeting.counts[0] = reported


@compiled.scan
def scan(left: Strings, right: Strings, exact: int, meeting: compiled.Meeting) -> None:
    """Answer a meeting. Unless it is `exact`, the recurrence only screens pairs."""
    room = simd.scratch(np.int16, TILE), simd.scratch(np.int32, TILE), simd.scratch(np.int16, LANES)
    ours = _wants(left, meeting.left_tile, meeting.left_radii, meeting.left_rivals, room)
    room = simd.scratch(np.int16, TILE), simd.scratch(np.int32, TILE), simd.scratch(np.int16, LANES)
    theirs = _wants(right, meeting.right_tile, meeting.right_radii, meeting.right_rivals, room)
    jobs = Jobs(
        simd.scratch(np.int64, _VISITS),
        simd.scratch(np.int64, _VISITS),
        simd.scratch(np.int64, _VISITS),
        simd.scratch(np.int16, _VISIT_LANES),
        simd.scratch(np.int32, _VISIT_LANES),
    )
    visits, width = simd.scratch(np.int32, _VISITS), right.widths[theirs.tile]
    place, cells, enough = meeting.counts[3], 0, _ENOUGH_VISITS if width <= 8 else 1
    while place < ours.size and meeting.counts[0] < _ENOUGH_PAIRS and cells < _ENOUGH_CELLS:
        length = left.lengths[ours.first + place]
        place, count = _plan(left, ours, right, theirs, meeting.same, place, enough, visits)
        count = _screen(left, ours, right, theirs, visits, count)
        count, evaluated = _assign(left, ours, right, theirs, meeting.same, visits[:count], jobs)
        if count:
            _measure(left, right, width, length, jobs, count)
            _report(jobs, count, meeting)
            cells += count * length * width
            meeting.counts[1] += evaluated * exact
    compiled.bookmark(meeting, min(place, ours.size), ours.size, theirs.size)
