"""The public classes and calls. Each checks its input, calls the inner layers and wraps what they return."""
