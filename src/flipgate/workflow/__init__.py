"""Whole jobs that join files to the engine. The CLI, the pytest plugin and the API all call these."""
