"""The plugin's own tests. They need it installed."""

import numpy as np

import metricspace as ms

POINTS = np.random.default_rng(0).dirichlet(np.ones(3), 400)


def test_each_plugin_keeps_its_contract():
    assert ms.check_metric("hellinger", POINTS, size=100).ok
    assert ms.check_dataset({"name": "histograms", "n": 50}).ok
    assert ms.check_algorithm("medoid").ok


def test_the_medoid_is_that_of_the_whole_matrix():
    roots = np.sqrt(POINTS / 2)
    means = np.linalg.norm(roots[:, None] - roots, axis=2).mean(axis=1)
    centre = ms.solve(POINTS, "medoid", metric="hellinger")
    assert centre.row == means.argmin()
    assert centre.cost.evaluations < centre.cost.pairs
