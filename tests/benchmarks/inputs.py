"""Inputs that several benchmarks share."""

import gzip
from pathlib import Path

import numpy as np

FASHION = Path("/usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz")


def uniform(n, dimension, seed=0):
    return np.random.default_rng(seed).random((n, dimension))


def clustered(n, dimension, seed=0):
    """A hundred Gaussian clusters, of very different sizes and widths."""
    rng = np.random.default_rng(seed)
    centres, widths = rng.random((100, dimension)), 10 ** rng.uniform(-3, -1.3, (100, 1))
    members = rng.choice(100, n, p=rng.dirichlet(np.full(100, 0.5)))
    return centres[members] + widths[members] * rng.normal(size=(n, dimension))


def fashion_mnist():
    """The training images, from Debian's dataset-fashion-mnist."""
    return np.frombuffer(gzip.decompress(FASHION.read_bytes()), np.uint8, offset=16).reshape(-1, 784)
