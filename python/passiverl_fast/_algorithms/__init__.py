"""Each algorithm checks its input, calls kernels and builds a result, the same way for both backends."""
