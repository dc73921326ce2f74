"""The `compare` section of the settings."""

from flipgate.suite.documents import Model


class CompareSettings(Model):
    pass
