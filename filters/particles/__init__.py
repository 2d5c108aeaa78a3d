"""The particle filter: what happens at every observation."""
