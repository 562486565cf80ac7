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
from metricspace_plugins.metrics.edit_distance import lanes
from metricspace_plugins.metrics.edit_distance.lanes import NO_LIMIT, Jobs
from metricspace_plugins.metrics.edit_distance.signatures import LANES, Boxes, bounds
from metricspace_plugins.metrics.edit_distance.tiles import TILE, Strings

_NOBODY = 2**31 - 1
_LANE_NUMBERS = np.arange(LANES, dtype=np.int16)

_ENOUGH_JOBS = 32
_JOBS = _ENOUGH_JOBS + LANES + 3
_JOB_LANES = _JOBS * LANES

# Past either, the scan pauses: for smaller radii, and for Ctrl-C.
_ENOUGH_PAIRS = 768
_ENOUGH_CELLS = 2**22


class Wants(NamedTuple):
    """What the strings of a tile want, in integers that fit a vector, by their place in the tile."""

    first: int
    size: int
    limits: np.ndarray
    rivals: np.ndarray
    group_limits: np.ndarray


@compiled.inline
def _wants(strings: Strings, tile: int, radii: np.ndarray, rivals: np.ndarray, room: Any) -> Wants:
    first, size = strings.starts[tile], strings.starts[tile + 1] - strings.starts[tile]
    wants = Wants(first, size, room[0], room[1], room[2])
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
def _singly(strings: Strings) -> Boxes:
    return Boxes(strings.clipped_lengths, strings.clipped_lengths, strings.signatures, strings.signatures)


@compiled.inline
def _groups_in_reach(boxes: Boxes, at: int, limit: int, right: Strings, theirs: Wants) -> int:
    """A bit for each group of the right tile that may hold a partner."""
    limits = simd.maximum(simd.load(theirs.group_limits, 0, LANES), limit)
    return simd.bits(bounds(boxes, at, right.groups, theirs.first // LANES) <= limits)


@compiled.inline
def _limits(left: Strings, ours: Wants, place: int, right: Strings, theirs: Wants, first: int) -> Any:
    """The most that either end wants, for each pair of a string with a group: one less if it loses a tie."""
    our_limit = simd.splat(simd.item(ours.limits, place), np.int16, LANES)
    they_win = simd.load(right.order, theirs.first + first, LANES) < simd.item(ours.rivals, place)
    their_limits = simd.load(theirs.limits, first, LANES)
    we_win = simd.item(left.order, ours.first + place) < simd.load(theirs.rivals, first, LANES)
    return simd.maximum(
        simd.where(they_win, our_limit, our_limit - 1), simd.where(we_win, their_limits, their_limits - 1)
    )


@compiled.inline
def _measure(left: Strings, right: Strings, width: int, length: int, jobs: Jobs, count: int) -> None:
    masks, letters = right.masks, left.text.values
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
        simd.scratch(np.int64, _JOBS),
        simd.scratch(np.int64, _JOBS),
        simd.scratch(np.int64, _JOBS),
        simd.scratch(np.int16, _JOB_LANES),
        simd.scratch(np.int32, _JOB_LANES),
    )
    width, all_groups = right.widths[meeting.right_tile], (1 << (theirs.size + LANES - 1) // LANES) - 1
    place, cells, screened, evaluated = meeting.counts[3], 0, 0, 0
    while place < ours.size and meeting.counts[0] < _ENOUGH_PAIRS and cells < _ENOUGH_CELLS:
        count, length = 0, left.lengths[ours.first + place]
        while place < ours.size and count < _ENOUGH_JOBS:
            position = ours.first + place
            if place % LANES == 0:
                limit = ours.group_limits[place // LANES]
                if not all_groups & _groups_in_reach(left.groups, position // LANES, limit, right, theirs):
                    place += LANES
                    continue
            if simd.item(left.lengths, position) != length:
                break
            unmet = place + 1 if meeting.same else 0
            groups = _groups_in_reach(_singly(left), position, simd.item(ours.limits, place), right, theirs)
            groups &= all_groups & (-1 << unmet // LANES)
            text = simd.item(left.text.offsets, simd.item(left.order, position))
            while groups:
                first, groups, at = simd.lowest_bit(groups) * LANES, groups & (groups - 1), np.uint64(count)
                places = simd.load(_LANE_NUMBERS, 0, LANES) + first
                real = (places >= unmet) & (places < theirs.size)
                limits = _limits(left, ours, place, right, theirs, first)
                near = real & (
                    bounds(_singly(left), position, _singly(right), theirs.first + first) <= limits
                )
                # The job is written in any case, and kept if needed: a branch here could not be predicted.
                simd.store(jobs.limits, count * LANES, simd.where(near, limits, -1))
                jobs.positions[at], jobs.texts[at] = position, text
                jobs.groups[at] = (theirs.first + first) // LANES
                needed, pairs = np.int64(simd.bits(near) != 0), simd.popcount(simd.bits(real))
                count, screened, evaluated = count + needed, screened + pairs, evaluated + needed * pairs
            place += 1
        if count:
            _measure(left, right, width, length, jobs, count)
            _report(jobs, count, meeting)
            cells += count * length * width
    meeting.counts[1], meeting.counts[2] = evaluated if exact else 0, screened
    meeting.counts[3] = place if place < ours.size else 0
