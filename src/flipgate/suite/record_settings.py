"""The `record` section of the settings."""

from flipgate.suite.documents import Model


class RecordSettings(Model):
    pass
