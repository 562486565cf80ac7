"""Transformers for scikit-learn's pipelines. They need the extra `sklearn`."""

from metricspace.sklearn.transformers import KNeighborsTransformer, RadiusNeighborsTransformer

__all__ = ["KNeighborsTransformer", "RadiusNeighborsTransformer"]
