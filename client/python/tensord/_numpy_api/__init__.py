"""Runs NumPy's own functions on tensors, by way of the Array API."""
