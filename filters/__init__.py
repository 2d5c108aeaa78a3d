"""The engine: inference and learning on arrays, with no I/O."""
