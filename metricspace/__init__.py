"""Exact nearest neighbours and kNN sampling for any objects under any metric.

The public names are those of `__init__.pyi`. Each is imported on first use, so that importing the package
loads neither NumPy nor numba.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
