"""Measurements of speed and accuracy. Run them as modules from the repository's root."""
