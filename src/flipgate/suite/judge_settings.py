"""The `judge` section of the settings."""

from flipgate.suite.documents import Model


class JudgeSettings(Model):
    pass
