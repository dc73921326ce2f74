"""Programs that some tests need, and that a machine with only Python may lack."""

import os
import shutil

import pytest


def absent(what):
    stop = pytest.fail if os.environ.get("FLIPGATE_REQUIRE_PROGRAMS") else pytest.skip
    stop(f"{what} is not installed; .ci/run shows how to get it")


def program(*names):
    """The path of the first of these that is on the PATH."""
    return next(filter(None, map(shutil.which, names)), None) or absent(names[0])
