"""The state of a Tensor, and the dispatch of an op on it."""
