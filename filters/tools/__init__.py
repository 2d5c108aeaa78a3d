"""Batch tools: fitting, scoring, reordering and aligning models."""
