"""Scoring, comparing and statistics: pure functions, with no printing."""
