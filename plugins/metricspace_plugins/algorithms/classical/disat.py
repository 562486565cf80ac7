"""The distal spatial approximation tree of Chávez, Ludueña, Reyes and Roggero, "Faster proximity searching
with the distal SAT".

Each point below a node is at least as near to that node as to any of its siblings, its ancestors, or their
siblings. That gives the hyperplane rule.
"""

from typing import NamedTuple

import numpy as np

import metricspace as ms
from metricspace import compiled
from metricspace_plugins.algorithms.classical.frontier import Frontier, pop, push
from metricspace_plugins.algorithms.classical.indexed import Built, IndexedMethod, gap, visit
from metricspace_plugins.algorithms.classical.shortlist import Shortlist, confirm, in_reach, is_owed, report

_END = -1


class _Tree(NamedTuple):
    """Nodes in breadth-first order: the children of a node run from its start to the next node's."""

    points: np.ndarray
    starts: np.ndarray
    to_parent: np.ndarray
    covering_radii: np.ndarray


class _Batch(NamedTuple):
    """Room for the distances from one point to many."""

    one: np.ndarray
    many: np.ndarray
    bounds: np.ndarray
    distances: np.ndarray
    nodes: np.ndarray


class _Bags(NamedTuple):
    """The points that wait below each node, as linked lists."""

    first: np.ndarray
    """By node."""
    following: np.ndarray
    to_node: np.ndarray
    """By point, as is `following`."""


class _Trail(NamedTuple):
    """What a search knows of each node that it has reached."""

    distances: np.ndarray
    closest: np.ndarray
    """The least distance to the node's siblings, its ancestors and theirs."""
    witnesses: np.ndarray


def _batch(room: int) -> _Batch:
    one, many, nodes = np.empty((3, room), np.int64)
    return _Batch(one, many, np.full(room, np.inf), np.empty(room), nodes)


class Disat(IndexedMethod):
    """A tree in which a node's children are chosen farthest first, and other points go to the nearest."""

    def build(self, space: ms.Space) -> Built:
        n = len(space)
        tree = _Tree(np.empty(n, np.int64), np.empty(n + 1, np.int64), np.zeros(n), np.zeros(n))
        bags = _Bags(np.full(n, _END), np.empty(n, np.int64), np.empty(n))
        tree.points[0] = root = space.random().integers(n)
        others = np.delete(np.arange(n), root)
        links = np.append(others, _END)
        bags.first[0], bags.following[others] = links[0], links[1:]
        bags.to_node[others] = space.distances(root, others)
        space.call(_grow, tree, bags, _batch(n))
        return Built(tree, _search_rows)


@compiled.jit
def _grow(meter: compiled.Meter, tree: _Tree, bags: _Bags, batch: _Batch) -> None:
    nodes = 1
    for node in range(len(tree.points)):
        tree.starts[node] = nodes
        # For each point of the bag, `batch.nodes` is its nearest child so far, `batch.bounds` away.
        size, point = 0, bags.first[node]
        while point != _END:
            tree.covering_radii[node] = max(tree.covering_radii[node], bags.to_node[point])
            if bags.to_node[point] > 0:
                batch.many[size], batch.bounds[size] = point, np.inf
                size += 1
            else:  # A copy of the node becomes a leaf at once, or copies would form a chain.
                tree.points[nodes] = point
                nodes += 1
            point = bags.following[point]
        while size:
            chosen = _next_child(bags, batch, size)
            if chosen == _END:
                break
            child = tree.points[nodes] = batch.many[chosen]
            tree.to_parent[nodes] = bags.to_node[child]
            size -= 1
            batch.many[chosen], batch.bounds[chosen] = batch.many[size], batch.bounds[size]
            batch.nodes[chosen] = batch.nodes[size]
            for t in range(size):
                batch.one[t] = child
            compiled.evaluate(meter, batch.one[:size], batch.many, batch.bounds, batch.distances)
            for t in range(size):
                if batch.distances[t] < batch.bounds[t]:
                    batch.bounds[t], batch.nodes[t] = batch.distances[t], nodes
            nodes += 1
        for t in range(size):
            point, nearest = batch.many[t], batch.nodes[t]
            bags.following[point], bags.to_node[point] = bags.first[nearest], batch.bounds[t]
            bags.first[nearest] = point
    tree.starts[len(tree.points)] = nodes


@compiled.inline
def _next_child(bags: _Bags, batch: _Batch, size: int) -> int:
    """The farthest point of the bag that is nearer to the node than to every child so far."""
    chosen, farthest = _END, 0.0
    for t in range(size):
        if farthest < bags.to_node[batch.many[t]] < batch.bounds[t]:
            chosen, farthest = t, bags.to_node[batch.many[t]]
    return chosen


def _search_rows(
    meter: compiled.Meter, found: compiled.Collector, _: Shortlist, tree: _Tree, first: int, last: int
) -> None:
    n = len(tree.points)
    frontier = Frontier(np.empty(n + 1), np.empty(n + 1, np.int64))
    trail = _Trail(np.empty(n), np.empty(n), np.empty(n, np.int64))
    _search(meter, found, tree, frontier, trail, _batch(np.diff(tree.starts).max()), first, last)


@compiled.jit
def _search(
    meter: compiled.Meter,
    found: compiled.Collector,
    tree: _Tree,
    frontier: Frontier,
    trail: _Trail,
    batch: _Batch,
    first: int,
    last: int,
) -> None:
    for row in range(first, last):
        root = tree.points[0]
        distance = visit(meter, found, row, root)
        trail.distances[0], trail.closest[0], trail.witnesses[0] = distance, distance, root
        size = push(frontier, 0, max(0.0, gap(meter, distance, tree.covering_radii[0])), 0)
        while size and in_reach(found, row, frontier.bounds[1]):
            bound, node = frontier.bounds[1], frontier.regions[1]
            size = pop(frontier, size)
            count = _visit_children(meter, found, tree, trail, batch, row, node, bound)
            for t in range(count):
                child = batch.nodes[t]
                if tree.starts[child] == tree.starts[child + 1]:
                    continue
                distance, closest = trail.distances[child], trail.closest[node]
                covering_radius = tree.covering_radii[child]
                hyperplane = (gap(meter, distance, closest) - compiled.slack(meter, 2 * covering_radius)) / 2
                own = max(gap(meter, distance, covering_radius), hyperplane)
                if in_reach(found, row, own):
                    trail.closest[child] = closest
                    trail.witnesses[child] = tree.points[child] if own > bound else trail.witnesses[node]
                    size = push(frontier, size, max(own, bound), child)
        compiled.advance(meter, 1)


@compiled.inline
def _visit_children(
    meter: compiled.Meter,
    found: compiled.Collector,
    tree: _Tree,
    trail: _Trail,
    batch: _Batch,
    row: int,
    node: int,
    bound: float,
) -> int:
    """Evaluate the children, but for leaves that the node's own distance discards. Lists them in `batch`."""
    count, to_node, itself = 0, trail.distances[node], _END
    for child in range(tree.starts[node], tree.starts[node + 1]):
        point = tree.points[child]
        if tree.starts[child] == tree.starts[child + 1]:
            least = max(bound, compiled.lower_bound(meter, to_node, tree.to_parent[child]))
            if not (compiled.admits(found, row, point, least) and is_owed(found, row, point)):
                continue
        if found.symmetric and point == row:
            itself = child
        else:
            batch.one[count], batch.many[count], batch.nodes[count] = row, point, child
            count += 1
    compiled.screen(meter, tree.starts[node + 1] - tree.starts[node])
    compiled.evaluate(meter, batch.one[:count], batch.many, batch.bounds, batch.distances)
    if itself != _END:
        batch.nodes[count], batch.distances[count] = itself, 0.0
        count += 1
    for t in range(count):
        child, distance = batch.nodes[t], batch.distances[t]
        point, least = tree.points[child], compiled.lower_bound(meter, to_node, tree.to_parent[child])
        confirm(meter, row, point, distance, least, tree.points[node])
        confirm(meter, row, point, distance, bound, trail.witnesses[node])
        report(found, row, point, distance)
        trail.distances[child] = distance
        if tree.to_parent[child] > 0:
            trail.closest[node] = min(trail.closest[node], distance)
    return count
