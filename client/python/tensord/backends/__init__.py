"""What code that picks a device asks about."""

from tensord.backends import mps

__all__ = ["mps"]
