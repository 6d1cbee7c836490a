"""What tests need from outside Python. CI installs all of it, so there nothing may skip."""

import os
import shutil

import pytest


def missing(advice):
    return pytest.fail(advice) if os.environ.get("CI") else pytest.skip(advice)


def require(program):
    """The path of a program whose Debian package has the same name."""
    return shutil.which(program) or missing(f"no {program}: `apt-get install {program}`")
