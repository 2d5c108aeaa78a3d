"""Durable storage: one set of queries for SQLite and PostgreSQL. Nothing here runs the engine."""
