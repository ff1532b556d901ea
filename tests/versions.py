"""Marks for what the oldest libraries that we install beside cannot do."""

from importlib.metadata import version

import pytest
from packaging.version import Version


def is_older(package, than):
    return Version(version(package)) < Version(than)


def needs(package, least):
    return pytest.mark.skipif(is_older(package, least), reason=f"needs {package} {least}")
