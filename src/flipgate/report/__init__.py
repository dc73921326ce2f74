"""Renderers of the same result objects. They mask nothing themselves: results come masked."""
