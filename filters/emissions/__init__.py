"""What a state emits: one module a family."""
