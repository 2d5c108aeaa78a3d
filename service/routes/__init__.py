"""The HTTP routes. Each validates, calls and replies."""
