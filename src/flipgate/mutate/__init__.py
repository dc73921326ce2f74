"""Planting faults in the passing baseline, to find those that the suite would miss."""
