"""The greedy order where a sketch of few coordinates prunes well.

A new point of the sample is measured only against the points whose gaps the sketch says it may shrink. A ball
is counted in the tree, and evaluated only where the sketch leaves doubt. A point that fails the rule takes
with it the points nearby that must fail too, so most points never get a turn of their own.

Turns are not taken strictly in order. A point's turn is safe as soon as it is within the gap of no point that
comes before it, since nothing then can change its gap, or be changed by it. So the tree is worked through a
block at a time, in the cache, and the sample is sorted afterwards.
"""

from typing import NamedTuple

import numpy as np

import metricspace as ms
from metricspace import compiled
from metricspace.compiled import simd
from metricspace_plugins.algorithms.sampling import balls
from metricspace_plugins.algorithms.sampling.balls import LANES, Ball, inner_key, outer_key
from metricspace_plugins.algorithms.sampling.probe import BATCH, Probe, measure, new_pairs
from metricspace_plugins.algorithms.sampling.rule import Rule
from metricspace_plugins.algorithms.sampling.standings import Standings, new_standings, replay, retire
from metricspace_plugins.algorithms.sampling.tournament import beats, place_of, shrink
from metricspace_plugins.algorithms.tile_join.frame import L2, TILE, distance_of, widen
from metricspace_plugins.algorithms.tile_join.tree import Tree, plant, tile_keys

_NOBODY = -1


class Run(NamedTuple):
    rule: Rule
    tree: Tree
    standings: Standings
    probe: Probe
    ball: Ball
    sample: np.ndarray
    sample_gaps: np.ndarray
    size: np.ndarray
    waiting: np.ndarray
    waiting_gaps: np.ndarray
    """A stack of tags, each of which waits for the next to take its turn."""


@compiled.inline
def _shrink_gaps(meter: compiled.Meter, run: Run, p: int, count: int, bound: float) -> None:
    standings = run.standings
    measure(meter, run.tree, run.probe, run.ball, p, np.int64(0), count, bound)
    for t in range(count):
        x, distance = np.uint64(run.ball.positions[t]), run.probe.pairs.out[t]
        if distance < standings.gaps[x]:
            gap = (
                distance if run.rule.neighbour == 2 else shrink(compiled.row(standings.nearest, x), distance)
            )
            standings.gaps[x] = gap
            if run.probe.whole and gap >= 1 and gap == np.floor(gap):
                gap -= 0.5
            standings.reaches[x] = outer_key(meter, run.tree, gap, run.tree.margins[x])
        elif distance == 0:  # the sample now holds all the copies of x that it may
            retire(standings, x)


@compiled.inline
def _add(meter: compiled.Meter, run: Run, p: int, tiles: np.ndarray) -> None:
    """Put p in the sample, given the tiles in which it may shrink a gap. Its own is one of them."""
    standings, ball = run.standings, run.ball
    gap = standings.gaps[p]
    run.sample[run.size[0]], run.sample_gaps[run.size[0]] = standings.indices[p], gap
    run.size[0] += 1
    retire(standings, p)
    count = changed = np.int64(0)
    for at in range(len(tiles)):
        tile = tiles[at]
        keys = tile_keys(run.tree, tile, ball.centre)
        reached = keys <= simd.load(standings.reaches, tile * TILE, TILE)
        simd.store_selected(ball.keys, count, keys, reached)
        found = simd.store_selected(ball.positions, count, simd.load(LANES, 0, TILE) + tile * TILE, reached)
        tiles[np.uint64(changed)], count = tile, count + found
        changed += (found > 0) | (tile == p // TILE)
        if count >= BATCH or at == len(tiles) - 1:
            _shrink_gaps(meter, run, p, count, gap)
            count = np.int64(0)
    compiled.screen(meter, TILE * len(tiles))
    replay(standings, tiles[:changed])


@compiled.inline
def _reject_around(meter: compiled.Meter, run: Run, p: int, outer: float) -> None:
    """Reject p, and each point whose ball lies inside a ball around p that has fewer than k points."""
    rule, tree, standings, ball = run.rule, run.tree, run.standings, run.ball
    sparse, tiles = balls.widest_sparse_key(meter, tree, ball, rule.k, outer)
    room = distance_of(tree.rule, sparse) / tree.rule.growth**2 - tree.margins[p]
    retire(standings, p)
    changed = 0
    for tile in ball.queue[:tiles]:
        # The reaches only suggest whom to test, since a sketch's reach need not be linear.
        keys, reaches = tile_keys(tree, tile, ball.centre), simd.load(standings.reaches, tile * TILE, TILE)
        if tree.rule.norm == L2:
            keys, reaches = simd.sqrt(keys), simd.sqrt(reaches)
        simd.store(ball.keys, 0, keys)
        lanes = simd.bits((reaches >= 0) & (reaches * rule.factor + keys <= room))
        ball.queue[changed] = tile
        changed += (lanes != 0) | (tile == p // TILE)
        while lanes:
            lane, lanes = simd.lowest_bit(lanes), lanes & (lanes - 1)
            x = np.uint64(tile * TILE + lane)
            reach = compiled.reach_of(meter, rule.factor * standings.gaps[x])
            if widen(tree.rule, reach, tree.margins[x]) + simd.item(ball.keys, lane) <= room:
                retire(standings, x)
    replay(standings, ball.queue[:changed])


@compiled.jit
def _holds_k(meter: compiled.Meter, run: Run, p: int, radius: float, inner: float, outer: float) -> bool:
    """Settle by the metric what the sketch leaves open. The points that it puts nearest are tried first."""
    tree, ball, k = run.tree, run.ball, run.rule.k
    lacking = k - (balls.count(meter, tree, ball, inner, inner, k)[0] if inner >= 0 else 1)
    above, key = inner, max(inner, balls.least_key_of(meter, tree, ball, k, outer))
    while above < outer:
        listed = balls.gather(meter, tree, ball, above, key)
        for t in range(listed):
            if ball.positions[t] == p:
                listed -= 1
                ball.positions[t], ball.keys[t] = ball.positions[listed], ball.keys[listed]
                break
        done = np.int64(0)
        while done < listed and (key < outer or listed - done >= lacking):
            count = min(lacking, listed - done, BATCH)
            measure(meter, tree, run.probe, ball, p, done, count, radius)
            for distance in run.probe.pairs.out[:count]:
                lacking -= distance <= radius
            if lacking == 0:
                return True
            done += count
        above, key = key, min(outer, 1.2 * key) if key > outer / 16 else outer
    return False


@compiled.inline
def _aim(run: Run, p: int) -> None:
    dimension = len(run.ball.centre)
    for column in range(dimension):
        run.ball.centre[column] = simd.item(
            run.tree.tiles, (p // TILE * dimension + column) * TILE + p % TILE
        )


@compiled.inline
def _take_turn(meter: compiled.Meter, run: Run, p: int, tag: int) -> int:
    """Add or reject the point at position p. If it must wait, returns the tag of a point to wait for."""
    rule, tree, standings, ball = run.rule, run.tree, run.standings, run.ball
    gap, margin = standings.gaps[p], tree.margins[p]
    radius, inner, outer, sure = rule.factor * gap, -1.0, 0.0, rule.k == 1 or gap == np.inf
    _aim(run, p)
    if not sure:
        outer = outer_key(meter, tree, radius, margin)
        inner = inner_key(meter, tree, radius, margin) if run.probe.tight else -1.0
        inside, within = balls.count(meter, tree, ball, inner if inner >= 0 else outer, outer, rule.k)
        if within < rule.k:
            _reject_around(meter, run, p, outer)
            return _NOBODY
        sure = inner >= 0 and inside >= rule.k
    while True:
        tiles = ball.queue[: balls.tiles_within(tree, ball, 0.0, standings.top_reaches)]
        for tile in tiles:
            if beats(simd.item(standings.top_gaps, tile), simd.item(standings.top_tags, tile), gap, tag):
                return standings.top_tags[tile]
        if sure:
            _add(meter, run, p, tiles)
            return _NOBODY
        sure = _holds_k(meter, run, p, radius, inner, outer)
        if not sure:
            retire(standings, p)
            ball.queue[0] = p // TILE
            replay(standings, ball.queue[:1])
            return _NOBODY


@compiled.jit
def _order(meter: compiled.Meter, run: Run, start: int, blocks: np.ndarray) -> None:
    """Finish the slots `blocks`, one after another. With only the root's, the turns are strictly in order."""
    standings, rule = run.standings, run.rule
    # With this tag, the start comes before every other point of infinite gap.
    tag, depth = start - 2**32, 0
    for block in blocks:
        while (depth or standings.top_gaps[block] > rule.floor) and run.size[0] < rule.limit:
            if tag == _NOBODY and depth == 0:
                tag = standings.top_tags[block]
            if tag != _NOBODY:
                run.waiting[depth], run.waiting_gaps[depth] = tag, standings.gaps[place_of(tag)]
                depth += 1
            tag = run.waiting[depth - 1]
            unchanged = standings.gaps[place_of(tag)] == run.waiting_gaps[depth - 1]
            tag = _take_turn(meter, run, place_of(tag), tag) if unchanged else _NOBODY
            depth -= tag == _NOBODY
            compiled.advance(meter, 0)
        compiled.advance(meter, 1)


class TreeOrder:
    """Keeps the tree from one run to the next."""

    def __init__(self, space: ms.Space, sketch: ms.Sketch, pivots: np.ndarray | None = None) -> None:
        """With `pivots`, the sketch holds the distances to them."""
        self.space, self.tree = space, plant(space, sketch)[1]
        rows, table, whole = self.tree.order, np.empty((0, 0)), False
        if pivots is not None:
            table, whole = sketch.coordinates, sketch.error == sketch.noise == 0
        if space.kernel:  # in the tree's order, the points of a batch are neighbours in memory
            self.space = space.subset(rows)
            if pivots is not None:
                table, pivots = table[rows], np.argsort(rows)[pivots]
            elif sketch.reach:
                self.space.sketch  # noqa: B018 (it gives the new space's meters the reach)
            rows = rows[:0]
        tight = sketch.tight and bool(np.isfinite(self.tree.margins.max()))
        pivots = np.empty(0, np.int64) if pivots is None else pivots
        self.probe = Probe(rows, tight, whole, pivots, table, new_pairs())

    def __call__(self, rule: Rule) -> tuple[np.ndarray, np.ndarray]:
        """The chosen points and their gaps."""
        tree, n = self.tree, len(self.space)
        standings, depth = new_standings(tree, rule.neighbour), len(tree.tiles) + 1
        chosen = np.empty(rule.limit, np.int64), np.empty(rule.limit), np.zeros(1, np.int64)
        stack = np.empty(depth, np.int64), np.empty(depth)
        run = Run(rule, tree, standings, self.probe, balls.new_ball(tree), *chosen, *stack)
        # A run that is cut short must have taken its turns in order.
        in_blocks = rule.limit == n and len(tree.levels) > 2
        blocks = standings.slots[tree.levels[1] : tree.levels[2]] if in_blocks else standings.slots[-1:]
        with self.space.phase("sample", total=len(blocks) if in_blocks else None):
            self.space.call(_order, run, int((tree.order == rule.start).argmax()), blocks)
        sample, gaps = run.sample[: run.size[0]], run.sample_gaps[: run.size[0]]
        ranks = _greedy_ranks(sample, gaps) if in_blocks else np.arange(len(sample))
        return sample[ranks], gaps[ranks]


def _greedy_ranks(sample: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """The start, and then by falling gap and rising index. Without ties, a plain sort is much faster."""
    ranks = np.argsort(-gaps[1:])
    if (np.diff(gaps[1:][ranks].view(np.int64)) == 0).any():
        ranks = np.lexsort((sample[1:], -gaps[1:]))
    return np.append(0, ranks + 1)
