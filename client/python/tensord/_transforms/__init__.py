"""grad, vmap and jit, with JAX's meaning."""
