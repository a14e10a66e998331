"""Exchanges tensors with NumPy, DLPack and files."""
