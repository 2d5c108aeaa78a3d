"""Series with known regimes and the scores that judge them, shared with the accuracy tests."""
