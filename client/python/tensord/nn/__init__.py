"""Building blocks of neural networks."""

from tensord.nn import functional

__all__ = ["functional"]
